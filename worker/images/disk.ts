import { existsSync, statfsSync } from "node:fs";
import type Docker from "dockerode";
import pLimit from "p-limit";
import { type PulledImage, PulledImages } from "../../src/formats/pulled-images.ts";
import type { WantedImages } from "../../src/queue/wanted-images.ts";
import { ignoreStatus, throwAsPause } from "../docker/docker.ts";
import { diskBytes, type Layers, layersOf, OFFICIAL_BYTES } from "./layers.ts";

/** Left free for containers and for pulls under way: the size of a few images, but no more than a part of the disk. */
const RESERVE = { images: 4, leastBytes: 2e9, shareOfDisk: 0.1 };
/** For an engine whose disk cannot be seen from here, such as Docker Desktop's. */
const UNSEEN_BUDGET_BYTES = 60e9;

export interface DiskOptions {
  diskBudgetGb?: number;
  wanted?(): Promise<WantedImages>;
}

/** The engine's disk, and the images that swetrial pulled onto it. No other image is ever removed. */
export class ImageDisk {
  readonly pulled: PulledImages;
  readonly #docker: Docker;
  readonly #options: DiskOptions;
  /** A path on that disk, where there is one. */
  readonly #path: string | undefined;
  readonly #layers = new Map<string, Layers>();
  readonly #oneAtATime = pLimit(1);
  /** The pulls that have been given room, by reference. */
  readonly #underWay = new Set<string>();
  #largestImage: number;
  /** The ids of the user's own images. */
  #foreign?: string[];

  static async open(docker: Docker, options: DiskOptions): Promise<ImageDisk> {
    const { ID, DockerRootDir } = await docker.info().catch(throwAsPause);
    // A worker in a container has its root on its engine's disk.
    const ownRoot = existsSync("/.dockerenv") ? "/" : undefined;
    const seen = existsSync(DockerRootDir) ? DockerRootDir : ownRoot;
    const local = !/^(tcp|https?):/.test(process.env.DOCKER_HOST ?? "");
    return new ImageDisk(docker, options, new PulledImages(ID), local ? seen : undefined);
  }

  private constructor(docker: Docker, options: DiskOptions, pulled: PulledImages, path: string | undefined) {
    this.pulled = pulled;
    this.#docker = docker;
    this.#options = options;
    this.#path = path;
    this.#largestImage = Math.max(0, ...pulled.list().map(({ bytes }) => bytes));
  }

  /** The free bytes beyond a share of the reserve. Infinite where the disk cannot be seen. */
  spareBytes(shareOfReserve = 1): number {
    if (!this.#path) return Infinity;
    const { bavail, blocks, bsize } = statfsSync(this.#path);
    const wanted = Math.max(RESERVE.leastBytes, RESERVE.images * this.#largestImage);
    return bavail * bsize - shareOfReserve * Math.min(wanted, RESERVE.shareOfDisk * blocks * bsize);
  }

  /** How many more bytes images may take; negative where they take too many. A layer that they share counts once. */
  async room(): Promise<number> {
    const { diskBudgetGb } = this.#options;
    if (diskBudgetGb === undefined && this.#path) return this.spareBytes();
    const budget = diskBudgetGb === undefined ? UNSEEN_BUDGET_BYTES : diskBudgetGb * 1e9;
    const ours = new Set(this.pulled.list().map(({ id }) => id));
    const all = await this.layersById();
    // Noted before the first pull, since an image that has just arrived is not on record yet.
    this.#foreign ??= [...all.keys()].filter((id) => !ours.has(id));
    const layersIn = (ids: Iterable<string>) => [...ids].flatMap((id) => all.get(id) ?? []);
    const foreign = this.#foreign.filter((id) => !ours.has(id));
    return Math.min(this.spareBytes(), budget - diskBytes(layersIn(ours), layersIn(foreign)));
  }

  /** Of every image on the engine. */
  async layersById(): Promise<Map<string, Layers>> {
    const found = new Map<string, Layers>();
    for (const { Id, Size } of await this.#docker.listImages().catch(throwAsPause)) {
      const layers = this.#layers.get(Id) ?? (await layersOf(this.#docker, Id, Size).catch(ignoreStatus(404)));
      if (!layers) continue;
      found.set(Id, layers);
      this.#layers.set(Id, layers);
    }
    return found;
  }

  /**
   * Makes room for a pull, and holds it until `record` or `giveBack`. False means that the pull should wait for a trial,
   * or another pull, to end. With nothing to wait for, it may try its luck.
   */
  reserve(reference: string): Promise<boolean> {
    return this.#oneAtATime(async () => {
      this.#underWay.add(reference);
      const admitted = (await this.#makeRoom()) !== "later";
      if (!admitted) this.giveBack(reference);
      return admitted;
    });
  }

  giveBack(reference: string): void {
    this.#underWay.delete(reference);
  }

  /** For a pull that found the disk full. False where nothing of ours can make room, now or later. */
  async freeAfterFailure(): Promise<boolean> {
    const { removable, busy } = await this.#sortByNeed();
    for (const image of removable) if (await this.#remove(image)) return true;
    return busy;
  }

  async record(image: Pick<PulledImage, "id" | "name" | "reference">): Promise<void> {
    const { id } = image;
    const bytes = (await this.#docker.listImages()).find(({ Id }) => Id === id)?.Size ?? 0;
    const layers = await layersOf(this.#docker, id, bytes);
    this.pulled.add({ ...image, bytes, top_bytes: [...layers.values()].at(-1) });
    this.giveBack(image.reference);
    this.#largestImage = Math.max(this.#largestImage, bytes);
    await this.#oneAtATime(() => this.#makeRoom());
  }

  /**
   * Removes images until the pulls under way would fit: first those that no run wants, then those wanted last. An image
   * that a queued trial needs stays, since it would only be pulled again.
   */
  async #makeRoom(): Promise<"now" | "later" | "never"> {
    if (await this.#fits()) return "now";
    const { removable, busy } = await this.#sortByNeed();
    for (const image of removable) {
      await this.#remove(image);
      if (await this.#fits()) return "now";
    }
    return busy || this.#underWay.size > 1 ? "later" : "never";
  }

  /** It goes by the least that a pull may add: a larger guess would remove images that the disk could have kept. */
  async #fits(): Promise<boolean> {
    const pulls = this.#underWay.size;
    const tops = this.pulled.list().map(({ top_bytes, bytes }) => top_bytes ?? bytes);
    const needed = tops.length > 0 ? pulls * Math.min(...tops) : Math.max(0, pulls - 1) * OFFICIAL_BYTES.first;
    return (await this.room()) >= needed;
  }

  async #sortByNeed(): Promise<{ removable: PulledImage[]; busy: boolean }> {
    const { now = [], later = [] } = (await this.#options.wanted?.()) ?? {};
    const images: PulledImage[] = [];
    for (const image of this.pulled.list()) {
      // An image that the user has removed, or whose name they have given to another, is no longer ours.
      const found = await this.#docker.getImage(image.reference).inspect().catch(ignoreStatus(404));
      if (found?.Id === image.id) images.push(image);
      else this.pulled.forget(image.id);
    }
    const free = images.filter(({ id, name = "" }) => !now.includes(name) && !this.pulled.isHeld(id));
    const nextUse = ({ name = "" }: PulledImage) => (later.includes(name) ? later.indexOf(name) : later.length);
    return { removable: free.sort((a, b) => nextUse(b) - nextUse(a)), busy: free.length < images.length };
  }

  async #remove({ id, reference }: PulledImage): Promise<boolean> {
    if (this.pulled.isHeld(id)) return false;
    // The engine refuses while a container uses it.
    const removed = await this.#docker.getImage(reference).remove().catch(ignoreStatus(404, 409));
    if (removed) this.pulled.forget(id);
    return Boolean(removed);
  }
}
