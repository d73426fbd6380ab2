import { statfs } from "node:fs/promises";
import type Docker from "dockerode";
import pLimit from "p-limit";
import type { Platform } from "../../src/formats/config.ts";
import { messageOf, Pause } from "../../src/formats/errors.ts";
import { abortable } from "../docker/abortable.ts";
import { asPause, ignoreStatus, throwAsPause } from "../docker/docker.ts";
import { PulledImages } from "./pulled.ts";
import { formatReference, parseReference, pull, type Reference, throughMirror } from "./registry.ts";

const PULLS_AT_ONCE = 3;
const DEFAULT_BUDGET_BYTES = 60e9;
const REPIN = "If it changed on purpose, run `swetrial amend NAME --repin --reason ...`.";

export interface ImageInUse extends Disposable {
  id: string;
  /** A registry digest reference, or the id of an image that came from no registry. */
  pin: string;
}

export interface ImagesOptions {
  mirror?: string;
  diskBudgetGb?: number;
}

/** Finds or pulls the tasks' images, and keeps those that it pulled within a disk budget. */
export class Images {
  readonly #docker: Docker;
  readonly #options: ImagesOptions;
  readonly #pulls = new Map<string, Promise<void>>();
  readonly #pullLimit = pLimit(PULLS_AT_ONCE);
  /** Leaves room for a pull that a trial is waiting for. */
  readonly #prefetchLimit = pLimit(PULLS_AT_ONCE - 1);
  readonly #prefetched = new Set<string>();
  #engine?: { pulled: PulledImages; root: string };

  constructor(docker: Docker, options: ImagesOptions = {}) {
    this.#docker = docker;
    this.#options = options;
  }

  /** The image is not removed until the result is disposed of. */
  async use(name: string, pin: string | undefined, platform: Platform, signal: AbortSignal): Promise<ImageInUse> {
    signal.throwIfAborted();
    this.#prefetched.delete(name);
    const { pulled } = await this.#connect();
    const image = await abortable(this.#obtain(name, pin, platform), signal);
    if (`${image.Os}/${image.Architecture}` !== platform) {
      const actual = `${image.Os}/${image.Architecture}`;
      throw new Error(`The image ${name} is for ${actual}, not ${platform}. Set \`platform\`, or use another image.`);
    }
    return { id: image.Id, pin: pin ?? this.#pinOf(name, image), [Symbol.dispose]: pulled.hold(image.Id) };
  }

  prefetch(name: string, pin: string | undefined, platform: Platform): void {
    // Once only, or an image that the budget has no room for would be pulled over and over.
    if (this.#prefetched.has(name)) return;
    this.#prefetched.add(name);
    // `use` meets the same failure, and reports it.
    this.#prefetchLimit(() => this.#obtain(name, pin, platform)).catch(() => {});
  }

  async #obtain(name: string, pin: string | undefined, platform: Platform): Promise<Docker.ImageInspectInfo> {
    if (pin?.startsWith("sha256:")) {
      const image = await this.#find([pin]);
      if (image) return image;
      throw new Error(`The image ${name} is pinned to the local image ${pin}, which this engine lacks. ${REPIN}`);
    }
    const sources = this.#sources(pin ?? name);
    const names = sources.map(formatReference);
    // On the containerd store a local image has a digest too, which is its id and outlives its name.
    const present = await this.#find([...names, ...(pin?.split("@").slice(1) ?? [])]);
    if (present) return present;
    await this.#pullOnce(sources[0], platform).catch((cause) => {
      if (asPause(cause) instanceof Pause) throwAsPause(cause);
      const gone = pin && /not found|manifest unknown|does not exist/.test(messageOf(cause));
      const fix = gone ? REPIN : "Check its name, the network and `docker login`.";
      throw new Error(`Cannot pull ${names[0]}: ${messageOf(cause).trim()}\n${fix}`);
    });
    const image = await this.#find(names);
    if (!image) throw new Error(`The pull of ${names[0]} ended with no image. Check the registry.`);
    return image;
  }

  /** The names that an image may have here. It is pulled by the first. */
  #sources(name: string): [Reference, ...Reference[]] {
    const reference = parseReference(name);
    return this.#options.mirror ? [throughMirror(reference, this.#options.mirror), reference] : [reference];
  }

  async #find(names: readonly string[]): Promise<Docker.ImageInspectInfo | undefined> {
    for (const name of names) {
      const image = await this.#docker.getImage(encodeURIComponent(name)).inspect().catch(ignoreStatus(404));
      if (image) return image;
    }
    return undefined;
  }

  /** Always under the image's own name, so that workers agree whichever mirror they use. */
  #pinOf(name: string, image: Docker.ImageInspectInfo): string {
    const reference = parseReference(name);
    if (reference.version.startsWith("@")) return formatReference(reference);
    const sources = this.#sources(name);
    const digest = (image.RepoDigests ?? [])
      .map(parseReference)
      .find(({ registry, path }) => sources.some((source) => source.registry === registry && source.path === path));
    return digest ? formatReference({ ...reference, version: digest.version }) : image.Id;
  }

  #pullOnce(source: Reference, platform: Platform): Promise<void> {
    const name = formatReference(source);
    const started =
      this.#pulls.get(name) ??
      this.#pullLimit(() => this.#pull(source, platform)).finally(() => this.#pulls.delete(name));
    this.#pulls.set(name, started);
    return started;
  }

  async #pull(source: Reference, platform: Platform): Promise<void> {
    const reference = formatReference(source);
    const { pulled } = await this.#connect();
    await this.#evict();
    const before = await this.#docker.listImages();
    await pull(this.#docker, source, platform);
    const image = await this.#find([reference]);
    // The user may have had the same image under another name.
    if (!image || before.some(({ Id }) => Id === image.Id)) return;
    // On the containerd store, only the list counts the unpacked layers.
    const listed = (await this.#docker.listImages()).find(({ Id }) => Id === image.Id);
    pulled.add({ id: image.Id, reference, bytes: (listed ?? image).Size });
    using _ = { [Symbol.dispose]: pulled.hold(image.Id) };
    await this.#evict();
  }

  async #evict(): Promise<void> {
    const { pulled, root } = await this.#connect();
    const images = pulled.list();
    let bytes = images.reduce((sum, image) => sum + image.bytes, 0);
    const budget = await this.#budget(root, bytes);
    for (const image of images) {
      if (bytes <= budget) return;
      // A name that the user has since given to another image is theirs.
      const ours = (await this.#find([image.reference]))?.Id === image.id;
      if (pulled.isHeld(image.id)) continue;
      // The engine refuses while a container uses it.
      const remove = () => this.#docker.getImage(image.reference).remove().catch(ignoreStatus(404, 409));
      if (ours && !(await remove())) continue;
      pulled.forget(image.id);
      bytes -= image.bytes;
    }
  }

  /** By default no more than half of the room, where the engine's disk can be seen from here. */
  async #budget(root: string, used: number): Promise<number> {
    if (this.#options.diskBudgetGb !== undefined) return this.#options.diskBudgetGb * 1e9;
    const disk = await statfs(root).catch(() => undefined);
    return Math.min(DEFAULT_BUDGET_BYTES, disk ? (disk.bavail * disk.bsize + used) / 2 : Infinity);
  }

  async #connect(): Promise<{ pulled: PulledImages; root: string }> {
    if (this.#engine) return this.#engine;
    const { ID, DockerRootDir } = await this.#docker.info().catch(throwAsPause);
    this.#engine = { pulled: new PulledImages(ID), root: DockerRootDir };
    return this.#engine;
  }
}
