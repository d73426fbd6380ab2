import { posix } from "node:path";
import type { SavedFile, Snapshot } from "../../src/formats/actions.ts";
import type { FirstProcess } from "../docker/first-process.ts";
import { type ByteStore, batches, STORE_BYTES } from "./byte-store.ts";

/** About 60,000 files. */
const LISTING_BYTES = 8_000_000;
/** Bounds the time that one step's saving takes. */
const STEP_READ_BYTES = 4 * STORE_BYTES;
const BATCH_READ_BYTES = 4_000_000;
/** Well within the kernel's limit on a command's arguments. */
const ARGUMENT_BYTES = 100_000;
const LINE = /([^\0]+)\0([^\0]*)\0/g;

/** One line of `list_disk`. Names here have one character for each byte. */
interface Listed extends Omit<SavedFile, "content"> {
  size: number;
  target: string;
}

/** From a path to its line. */
type Listing = Map<string, string>;

/** All of the container's files, against how they were when it started. */
export class Disk {
  readonly #shell: FirstProcess;
  readonly #atStart: Listing;
  #saved: Listing;
  #storeIsFull = false;

  static async open(shell: FirstProcess): Promise<Disk> {
    shell.send("open_disk");
    return new Disk(shell, (await list(shell)).listing ?? new Map());
  }

  private constructor(shell: FirstProcess, atStart: Listing) {
    this.#shell = shell;
    this.#atStart = atStart;
    this.#saved = atStart;
  }

  /** Saves what has changed since the last time. `touched` are those paths, and undefined where it is not known. */
  async save(store: ByteStore): Promise<{ snapshot: Snapshot; touched?: string[] }> {
    const { listing, running } = await list(this.#shell);
    if (!listing || this.#storeIsFull) return { snapshot: { files: null, running } };
    const changed = changedFiles(this.#saved, listing);
    const saved = await this.#saveContents(changed, store);
    const files = saved.length > 0 ? await store.add(Buffer.from(JSON.stringify(saved))) : [];
    await store.flush();
    this.#saved = listing;
    this.#storeIsFull = files === null;
    return { snapshot: { files, running }, touched: changed.map(({ path }) => path) };
  }

  /** Takes the files as they are now for saved, since they have just come from the journal. */
  async markSaved(): Promise<void> {
    this.#saved = (await list(this.#shell)).listing ?? this.#saved;
  }

  /** The files and links that have been written since the start, where they are not too many to list. */
  async written(): Promise<string[]> {
    const { listing = new Map() } = await list(this.#shell);
    return changedFiles(this.#atStart, listing).flatMap(({ type, path }) => ("fl".includes(type) ? path : []));
  }

  async #saveContents(changed: readonly Listed[], store: ByteStore): Promise<SavedFile[]> {
    const contents = new Map<string, SavedFile["content"]>();
    const ofType = (types: string) => changed.filter(({ type }) => types.includes(type));
    const folders = ofType("d").map(({ path }) => path);
    for (const [folder, children] of await listFolders(this.#shell, folders)) {
      const names = [...children.keys()].sort().map((name) => `${name}\0`);
      contents.set(folder, await store.add(nameBytes(names.join(""))));
    }
    for (const { path, target } of ofType("lp")) contents.set(path, await store.add(nameBytes(target)));
    for await (const [path, bytes] of this.#read(ofType("f"))) contents.set(path, await store.add(bytes));
    return changed.map(({ size: _, target: __, ...file }) => ({ ...file, content: contents.get(file.path) ?? null }));
  }

  /** Small files go first, so that a build beside them does not take their room. */
  async *#read(files: readonly Listed[]): AsyncGenerator<[path: string, bytes: Buffer]> {
    let room = STEP_READ_BYTES;
    const wanted = files
      .toSorted((a, b) => a.size - b.size)
      .filter(({ size }) => {
        room -= size;
        return size <= STORE_BYTES && room >= 0;
      });
    const named = [...batches(wanted, ({ path }) => path.length + 10, ARGUMENT_BYTES)];
    for (const batch of named.flatMap((some) => [...batches(some, ({ size }) => size, BATCH_READ_BYTES)])) {
      const all = Buffer.allocUnsafe(batch.reduce((sum, { size }) => sum + size, 0));
      let filled = 0;
      const paths = batch.map(({ path }) => nameBytes(path));
      await this.#shell.request("read_files", paths, (bytes) => {
        if (filled < all.length) bytes.copy(all, filled);
        filled += bytes.length;
      });
      // One of them could not be read, and nothing tells which.
      if (filled !== all.length) continue;
      let at = 0;
      for (const { path, size } of batch) {
        yield [path, all.subarray(at, at + size)];
        at += size;
      }
    }
  }
}

/** For each folder, the type of each name in it. */
export async function listFolders(shell: FirstProcess, folders: readonly string[]) {
  const children = new Map(folders.map((folder) => [folder, new Map<string, string>()]));
  for (const batch of batches(folders, (folder) => folder.length + 10, ARGUMENT_BYTES)) {
    const output: Buffer[] = [];
    await shell.request("list_folders", batch.map(nameBytes), (bytes) => output.push(bytes));
    for (const line of Buffer.concat(output).toString("latin1").split("\0").slice(0, -1)) {
      const path = line.slice(1);
      children.get(posix.dirname(path))?.set(posix.basename(path), line.charAt(0));
    }
  }
  return children;
}

/** A name of a listing, which has one character for each byte, as those bytes. */
export function nameBytes(name: string): Buffer {
  return Buffer.from(name, "latin1");
}

async function list(shell: FirstProcess): Promise<{ running: boolean; listing?: Listing }> {
  let text = "";
  await shell.stream(["list_disk"], [], (bytes) => {
    if (text.length <= LISTING_BYTES) text += bytes.toString("latin1");
  });
  const running = text.startsWith("1");
  if (text.length > LISTING_BYTES) return { running };
  const lines = [...text.slice(1).matchAll(LINE)];
  return { running, listing: new Map(lines.map(([line, head = ""]) => [head.slice(head.indexOf("/")), line])) };
}

function changedFiles(before: Listing, after: Listing): Listed[] {
  const changed = [...after].filter(([path, line]) => before.get(path) !== line);
  return changed.map(([path, line]) => {
    const [type = "", mode = "", uid, gid, size, mtime = "", links, inode] = line.split(" ", 8);
    return {
      ...{ path, type, mode: Number.parseInt(mode, 8), uid: Number(uid), gid: Number(gid), mtime },
      ...(type === "f" && links !== "1" && { inode }),
      size: Number(size),
      target: line.split("\0")[1] ?? "",
    };
  });
}
