import { createReadStream } from "node:fs";
import { lstat, readdir, readlink } from "node:fs/promises";
import { join } from "node:path";
import type { Readable } from "node:stream";
import { pipeline } from "node:stream/promises";
import { type Pack, pack } from "tar-stream";

/** Something to put at `name`: bytes, which are made executable, or a file or folder of this machine. */
export type ArchiveItem = { name: string; content: string | Buffer } | { name: string; from: string; without?: RegExp };

/** Streams the items as a tar archive. Links stay links, so a package cannot point one at this machine's files. */
export function archiveOf(items: readonly ArchiveItem[]): Readable {
  const archive = pack();
  fill(archive, items).catch((error) => archive.destroy(error));
  return archive as unknown as Readable;
}

async function fill(archive: Pack, items: readonly ArchiveItem[]): Promise<void> {
  for (const item of items) {
    if ("content" in item) archive.entry({ name: item.name, mode: 0o755 }, item.content);
    else await add(archive, item.name, item.from, item.without);
  }
  archive.finalize();
}

async function add(archive: Pack, name: string, from: string, without?: RegExp): Promise<void> {
  if (without?.test(name)) return;
  const stats = await lstat(from);
  // Python uses a compiled file only if its source still has the same time.
  const header = { name, mtime: new Date(Math.floor(stats.mtimeMs)), mode: 0o755 };
  if (stats.isSymbolicLink()) archive.entry({ ...header, type: "symlink", linkname: await readlink(from) });
  if (stats.isFile()) await pipeline(createReadStream(from), archive.entry({ ...header, size: stats.size }));
  if (!stats.isDirectory()) return;
  archive.entry({ ...header, type: "directory" });
  for (const child of await readdir(from)) await add(archive, `${name}/${child}`, join(from, child), without);
}
