// The tasks' images: each is found on the engine or pulled, once where the disk can hold them all.

import type Docker from "dockerode";
import pLimit from "p-limit";
import type { Platform } from "../../src/formats/config.ts";
import { messageOf, Pause } from "../../src/formats/errors.ts";
import { abortable } from "../docker/abortable.ts";
import { asPause, ignoreStatus, isFullDisk, throwAsPause } from "../docker/docker.ts";
import { ImageDelayed } from "./delayed.ts";
import { type DiskOptions, ImageDisk } from "./disk.ts";
import { PullLimits } from "./pull-limit.ts";
import { formatReference, type ImageReference, parseReference, sourcesOf } from "./reference.ts";
import { pull } from "./registry.ts";
import type { ImageSettings } from "./settings.ts";

const PULLS_AT_ONCE = 3;
const NO_ROOM_WAIT_MS = 1000;
/** An image that was fetched and could not be unpacked would only use up the pull limit, attempt after attempt. */
const UNPACKING_FAILED = /failed to (register|extract) layer|lchown|no matching manifest/i;
const FAILURE_STANDS_MS = 10 * 60_000;
const REPIN = 'If it changed on purpose, record that with: swetrial amend NAME --repin --reason "..."';

export interface ImageInUse extends Disposable {
  id: string;
  /** A registry digest reference, or the id of an image that came from no registry. */
  pin: string;
}

/** Finds or pulls the tasks' images, within the registry's limit and the room on the disk. */
export class Images {
  readonly #docker: Docker;
  readonly #options: ImageSettings & DiskOptions;
  readonly #limits = new PullLimits();
  readonly #pulls = new Map<string, Promise<void>>();
  readonly #pullLimit = pLimit(PULLS_AT_ONCE);
  /** Leaves room for a pull that a trial is waiting for. */
  readonly #prefetchLimit = pLimit(PULLS_AT_ONCE - 1);
  readonly #prefetched = new Set<string>();
  #openedDisk?: ImageDisk;

  constructor(docker: Docker, options: ImageSettings & DiskOptions = {}) {
    this.#docker = docker;
    this.#options = options;
  }

  /** The image is not removed until the result is disposed of. Throws `ImageDelayed` where it must be waited for. */
  async use(name: string, pin: string | undefined, platform: Platform, signal: AbortSignal): Promise<ImageInUse> {
    signal.throwIfAborted();
    const { pulled } = await this.disk();
    const image = await abortable(this.#obtain(name, pin, platform), signal);
    if (`${image.Os}/${image.Architecture}` !== platform) {
      const actual = `${image.Os}/${image.Architecture}`;
      throw new Error(`The image ${name} is for ${actual}, not ${platform}. Set \`platform\`, or use another image.`);
    }
    return { id: image.Id, pin: pin ?? this.#pinOf(name, image), [Symbol.dispose]: pulled.hold(image.Id) };
  }

  prefetch(name: string, pin: string | undefined, platform: Platform): void {
    // Once only, or an image that cannot be pulled would be tried over and over. `use` reports the failure.
    if (this.#prefetched.has(name)) return;
    this.#prefetched.add(name);
    this.#prefetchLimit(() => this.#obtain(name, pin, platform)).catch(() => {});
  }

  /** The image, if the engine has it. */
  find(name: string, pin: string | undefined): Promise<Docker.ImageInspectInfo | undefined> {
    if (pin?.startsWith("sha256:")) return this.#findAny([pin]);
    const names = sourcesOf(pin ?? name, this.#options.mirror).map(formatReference);
    // On the containerd store a local image has a digest too, which is its id and outlives its name.
    return this.#findAny([...names, ...(pin?.split("@").slice(1) ?? [])]);
  }

  /** What holds pulls up, for the user. */
  notices(): string[] {
    return this.#limits.notices();
  }

  async disk(): Promise<ImageDisk> {
    const opened = this.#openedDisk ?? (await ImageDisk.open(this.#docker, this.#options));
    this.#openedDisk ??= opened;
    return this.#openedDisk;
  }

  async #obtain(name: string, pin: string | undefined, platform: Platform): Promise<Docker.ImageInspectInfo> {
    const present = await this.find(name, pin);
    if (present) return present;
    if (pin?.startsWith("sha256:")) {
      throw new Error(`The image ${name} is pinned to the local image ${pin}, which this engine lacks. ${REPIN}`);
    }
    const [source] = sourcesOf(pin ?? name, this.#options.mirror);
    await this.#pullOnce(name, source, platform).catch((cause) => {
      if (cause instanceof ImageDelayed || asPause(cause) instanceof Pause) throwAsPause(cause);
      const gone = pin && /not found|manifest unknown|does not exist/.test(messageOf(cause));
      throw new Error(
        `Cannot pull ${formatReference(source)}: ${messageOf(cause).trim()}\n${gone ? REPIN : fixFor(cause)}`,
      );
    });
    const image = await this.find(name, pin);
    if (!image) throw new Error(`The pull of ${formatReference(source)} ended with no image. Check the registry.`);
    return image;
  }

  async #findAny(names: readonly string[]): Promise<Docker.ImageInspectInfo | undefined> {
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
    const sources = sourcesOf(name, this.#options.mirror);
    const digest = (image.RepoDigests ?? [])
      .map(parseReference)
      .find(({ registry, path }) => sources.some((source) => source.registry === registry && source.path === path));
    return digest ? formatReference({ ...reference, version: digest.version }) : image.Id;
  }

  /** Trials that need the same image share one pull. */
  #pullOnce(name: string, source: ImageReference, platform: Platform): Promise<void> {
    const key = formatReference(source);
    const shared = this.#pulls.get(key);
    if (shared) return shared;
    const started = this.#pullLimit(() => this.#pull(name, source, platform));
    this.#pulls.set(key, started);
    const forget = () => this.#pulls.delete(key);
    started.then(forget, (error) => {
      const wouldFailAgain = UNPACKING_FAILED.test(messageOf(error)) && !isFullDisk(error);
      if (wouldFailAgain) setTimeout(forget, FAILURE_STANDS_MS).unref();
      else forget();
    });
    return started;
  }

  async #pull(name: string, source: ImageReference, platform: Platform): Promise<void> {
    const [reference, disk] = [formatReference(source), await this.disk()];
    this.#limits.check(source.registry);
    // Another pull of it may have ended since it was looked for.
    if (await this.#findAny([reference])) return;
    try {
      if (!(await disk.reserve(reference))) throw new ImageDelayed(NO_ROOM_WAIT_MS);
      const before = await this.#docker.listImages();
      await this.#limits.respecting(source.registry, () => pull(this.#docker, source, platform));
      const image = await this.#findAny([reference]);
      // The user may have had the same image under another name.
      if (!image || before.some(({ Id }) => Id === image.Id)) return;
      using _ = { [Symbol.dispose]: disk.pulled.hold(image.Id) };
      await disk.record({ id: image.Id, name, reference });
    } catch (error) {
      const roomMayCome = isFullDisk(error) && (await disk.freeAfterFailure());
      throw roomMayCome ? new ImageDelayed(10 * NO_ROOM_WAIT_MS) : error;
    } finally {
      disk.giveBack(reference);
    }
  }
}

function fixFor(cause: unknown): string {
  return /lchown|subuid/i.test(messageOf(cause))
    ? "It has files of a user id that rootless Docker cannot map. Widen your range in /etc/subuid and /etc/subgid."
    : "Check its name, the network and `docker login`.";
}
