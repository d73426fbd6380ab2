import { posix } from "node:path";
import { z } from "zod";
import { SavedFile, type Snapshot } from "../../src/formats/actions.ts";
import type { FirstProcess } from "../docker/first-process.ts";
import { savedFilesAsTar } from "./archive.ts";
import { type ByteReader, batches, lengthOf, STORE_BYTES } from "./byte-store.ts";
import { listFolders, nameBytes } from "./disk.ts";

const ARCHIVE_BYTES = 16_000_000;
const BYTES_PER_HEADER = 1536;
const CAP = `the ${STORE_BYTES / 1e6} MB of files that a journal holds`;

/** Makes a new container's files those of the last snapshot, as far as it can. It gives the reasons why it could not. */
export async function restoreDisk(shell: FirstProcess, snapshots: readonly Snapshot[], read: ByteReader) {
  const { files, names } = survivors(snapshots, read);
  const problems = whyInexact(snapshots, [...files.values()]);
  const saved = [...files.values()].filter(({ content }) => content !== null);
  const folders = saved.filter(({ type }) => type === "d").sort((a, b) => a.path.length - b.path.length);

  const call = async (name: string, input: readonly Buffer[]) => {
    const [said] = String(await shell.call([name], input)).split("\n", 1);
    if (said) problems.push(`The saved files could not be restored: ${said}`);
  };
  const remove = (paths: readonly string[]) => call("remove_files", [nameBytes(paths.join("\0"))]);
  const firstLinks = new Map<string, string>();
  const unpack = async (some: readonly SavedFile[]) => {
    const sizeOf = ({ content }: SavedFile) => BYTES_PER_HEADER + lengthOf(read(content ?? []));
    for (const batch of batches(some, sizeOf, ARCHIVE_BYTES))
      await call("unpack", savedFilesAsTar(batch, read, firstLinks));
  };

  // Folders go first, so that no later step follows a link that the agent had replaced with a folder.
  await unpack(folders);
  const [deleted, inTheWay]: [string[], string[]] = [[], []];
  for (const [folder, found] of await listFolders(shell, [...names.keys()])) {
    const wanted = names.get(folder) ?? new Set();
    for (const [name, type] of found) {
      const path = posix.join(folder, name);
      if (!wanted.has(name)) deleted.push(path);
      else if (type === "d" && (files.get(path)?.type ?? "d") !== "d") inTheWay.push(path);
    }
    // Some file systems move a folder of the image's without changing the files in it.
    const missing = [...wanted].find((name) => !found.has(name) && !files.has(posix.join(folder, name)));
    if (missing) problems.push(`${shown(posix.join(folder, missing))} is neither in the journal nor in the image.`);
  }
  await remove(inTheWay);
  await unpack(saved.filter(({ type }) => type !== "d"));
  await remove(deleted);
  // Again, for their times.
  await unpack(folders);
  return problems;
}

/** The newest version of each saved file that has not been deleted since, and the names in each saved folder. */
function survivors(snapshots: readonly Snapshot[], read: ByteReader) {
  const newest = new Map<string, SavedFile>();
  for (const { files } of snapshots) {
    if (!files?.length) continue;
    const listed = z.array(SavedFile).parse(JSON.parse(String(Buffer.concat(read(files)))));
    for (const file of listed) newest.set(file.path, file);
  }
  const names = new Map<string, Set<string>>();
  for (const { path, type, content } of newest.values()) {
    if (type !== "d" || !content) continue;
    names.set(path, new Set(Buffer.concat(read(content)).toString("latin1").split("\0").slice(0, -1)));
  }
  const exists = (path: string): boolean => {
    if (path === "/") return true;
    const folder = posix.dirname(path);
    const isInFolder = names.get(folder)?.has(posix.basename(path)) ?? (newest.get(folder)?.type ?? "d") === "d";
    return isInFolder && exists(folder);
  };
  const existing = <Value>(map: Map<string, Value>) => new Map([...map].filter(([path]) => exists(path)));
  return { files: existing(newest), names: existing(names) };
}

function whyInexact(snapshots: readonly Snapshot[], files: readonly SavedFile[]): string[] {
  const last = snapshots.at(-1);
  if (last?.running) return ["A process that the agent had started was still running."];
  if (last?.files === null) return [`The agent had made too many files, or passed ${CAP}.`];
  const unsaved = files.find(({ content }) => content === null);
  if (!unsaved) return [];
  const why = "fdl".includes(unsaved.type) ? `did not fit in ${CAP}` : "is a socket or a device";
  return [`${shown(unsaved.path)} ${why}.`];
}

function shown(path: string): string {
  return JSON.stringify(String(nameBytes(path)).slice(0, 200));
}
