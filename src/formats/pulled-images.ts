import { randomUUID } from "node:crypto";
import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, statSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { z } from "zod";
import { cachePath } from "./installation.ts";

const PulledImage = z.object({
  version: z.literal(1),
  id: z.string(),
  /** What it was pulled as, and what tasks call it. */
  reference: z.string(),
  name: z.string().optional(),
  bytes: z.number(),
  /** Its last layer: the least that another image like it would add. */
  top_bytes: z.number().optional(),
});
export type PulledImage = z.infer<typeof PulledImage>;

/** Which images swetrial pulled into one engine, and which are in use. Workers on one machine share this folder. */
export class PulledImages {
  readonly #folder: string;

  constructor(engine: string) {
    this.#folder = cachePath("images", engine.replace(/\W/g, ""));
    mkdirSync(this.#folder, { recursive: true });
  }

  add(image: Omit<PulledImage, "version">): void {
    writeFileAtomic.sync(this.#path(image.id, "json"), JSON.stringify({ version: 1, ...image }));
    this.#markUsed(image.id);
  }

  forget(id: string): void {
    for (const suffix of ["json", "used"]) rmSync(this.#path(id, suffix), { force: true });
  }

  /** The one that was used longest ago comes first. */
  list(): PulledImage[] {
    const usedAt = ({ id }: PulledImage) => statSync(this.#path(id, "used"), { throwIfNoEntry: false })?.mtimeMs ?? 0;
    const names = readdirSync(this.#folder).filter((name) => name.endsWith(".json"));
    const dated = names.flatMap((name) => this.#read(name)).map((image) => ({ image, at: usedAt(image) }));
    return dated.sort((a, b) => a.at - b.at).map(({ image }) => image);
  }

  names(): string[] {
    return this.list().flatMap(({ name }) => name ?? []);
  }

  /** Until it is released, or this process ends. */
  hold(id: string): () => void {
    const path = this.#path(id, `held.${process.pid}.${randomUUID()}`);
    writeFileSync(path, "");
    this.#markUsed(id);
    return () => rmSync(path, { force: true });
  }

  isHeld(id: string): boolean {
    return readdirSync(this.#folder).some((name) => {
      const [image, kind, pid] = name.split(".");
      if (image !== hexOf(id) || kind !== "held") return false;
      if (isRunning(Number(pid))) return true;
      rmSync(join(this.#folder, name), { force: true });
      return false;
    });
  }

  #markUsed(id: string): void {
    writeFileSync(this.#path(id, "used"), "\n");
  }

  /** An image with no readable record is never removed. */
  #read(name: string): PulledImage[] {
    try {
      return [PulledImage.parse(JSON.parse(readFileSync(join(this.#folder, name), "utf8")))];
    } catch {
      return [];
    }
  }

  #path(id: string, suffix: string): string {
    return join(this.#folder, `${hexOf(id)}.${suffix}`);
  }
}

/** What tasks call the images that swetrial has pulled on this machine, and still has. */
export function pulledImageNames(): string[] {
  const engines = existsSync(cachePath("images")) ? readdirSync(cachePath("images"), { withFileTypes: true }) : [];
  return engines.flatMap((engine) => (engine.isDirectory() ? new PulledImages(engine.name).names() : []));
}

function hexOf(id: string): string {
  return id.replace("sha256:", "");
}

function isRunning(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}
