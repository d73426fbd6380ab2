import { isUtf8 } from "node:buffer";
import { hash } from "node:crypto";
import type { FirstProcess } from "../docker/first-process.ts";
import { octalEscape } from "../docker/quote.ts";

/** Stands for a file too large to store. */
const OVERSIZE_TEXT = "swetrial: a file that is too large to store";
const OVERSIZE_BLOB = hash("sha1", `blob ${OVERSIZE_TEXT.length}\0${OVERSIZE_TEXT}`);
const DIFFERENCE = /:(\d+) (\d+) (\w+) (\w+) \w\0([^\0]+)\0/gy;
const ABSENT = "000000";
/** No patch has room for more new files than this, so further ones are only counted. */
const MOST_NEW_IN_FOLDER = 10_000;
const MOST_NEW = 30_000;

export interface FileVersion {
  mode: string;
  blob: string;
}

export interface Difference {
  path: string;
  before?: FileVersion;
  after?: FileVersion;
}

/** A file to put into a tree, by its blob or its bytes, or with neither to delete. */
export interface Edit {
  path: string;
  file?: { mode: string; blob: string } | { mode: string; bytes: Buffer };
}

/** The git objects that repository.sh keeps in the container. A tree is one state of the repository. */
export class GitObjects {
  readonly #shell: FirstProcess;

  constructor(shell: FirstProcess) {
    this.#shell = shell;
  }

  async currentTree(): Promise<string> {
    return String(await this.#call(["current_tree", OVERSIZE_TEXT])).trim();
  }

  /** `tree` with these files as they are now, though they are ignored. */
  async treeWith(tree: string, paths: readonly Buffer[]): Promise<string> {
    return String(await this.#call(["tree_with", tree], namesOf(paths))).trim();
  }

  async ignoredAmong(paths: readonly Buffer[]): Promise<Buffer[]> {
    return pathsIn(await this.#call(["ignored_among"], namesOf(paths)));
  }

  async deletedIgnored(): Promise<Buffer[]> {
    return pathsIn(await this.#call(["deleted_ignored"]));
  }

  async allExist(paths: readonly string[]): Promise<boolean> {
    return (await this.#call(["all_exist", ...paths])).length > 0;
  }

  /** `unlisted` counts the new files that are too many to hold in memory. */
  async differences(from: string, to: string): Promise<{ listed: Difference[]; unlisted: number }> {
    const found = { listed: [] as Difference[], unlisted: 0 };
    if (from === to) return found;
    const crowds = new Map<string, number>();
    const version = (mode = ABSENT, blob = "") => (mode === ABSENT ? undefined : { mode, blob });
    let held = "";
    await this.#shell.stream(["in_store", "git", "diff-tree", "-r", "-z", from, to], [], (bytes) => {
      held += bytes.toString("latin1");
      for (const [row, oldMode, newMode, oldBlob, newBlob, path = ""] of held.matchAll(DIFFERENCE)) {
        held = held.slice(row.length);
        const [before, after] = [version(oldMode, oldBlob), version(newMode, newBlob)];
        const crowd = crowds.get(topOf(path)) ?? 0;
        if (!before && (crowd >= MOST_NEW_IN_FOLDER || found.listed.length >= MOST_NEW)) {
          found.unlisted++;
          continue;
        }
        crowds.set(topOf(path), crowd + 1);
        found.listed.push({ path: pathText(Buffer.from(path, "latin1")), before, after });
      }
    });
    return found;
  }

  /** The size of each version, by its blob: Infinity where the file is too large to store. */
  async sizes(versions: readonly FileVersion[]): Promise<Map<string, number>> {
    const lines = String(await this.#call(["git", "cat-file", "--batch-check=%(objectsize)"], blobsOf(versions)));
    const sizes = lines.split("\n").map(Number);
    return new Map(versions.map(({ blob }, index) => [blob, blob === OVERSIZE_BLOB ? Infinity : (sizes[index] ?? 0)]));
  }

  /** The bytes of each version, by its blob. */
  async read(versions: readonly FileVersion[]): Promise<Map<string, Buffer>> {
    const contents = new Map<string, Buffer>();
    const output = await this.#call(["git", "cat-file", "--batch=%(objectsize)"], blobsOf(versions));
    let at = 0;
    for (const { blob } of versions) {
      const start = output.indexOf("\n", at) + 1;
      const end = start + Number(output.toString("latin1", at, start));
      contents.set(blob, output.subarray(start, end));
      at = end + 1;
    }
    return contents;
  }

  /** The bytes of one file, or none where the tree lacks it. */
  async readPath(tree: string, path: string): Promise<Buffer> {
    const output = await this.#call(["git", "cat-file", "--batch"], `${tree}:${path}\n`);
    return output.subarray(output.indexOf("\n") + 1, -1);
  }

  async edit(tree: string, edits: readonly Edit[]): Promise<string> {
    // Deletions go first, since a folder may have replaced a file of the same name.
    const ordered = edits.toSorted((a, b) => Number(Boolean(a.file)) - Number(Boolean(b.file)));
    const commands = ordered.flatMap(({ path, file }) => {
      if (!file) return Buffer.from(`D ${quotePath(path)}\n`);
      if ("blob" in file) return Buffer.from(`M ${file.mode} ${file.blob} ${quotePath(path)}\n`);
      return [Buffer.from(`M ${file.mode} inline ${quotePath(path)}\ndata ${file.bytes.length}\n`), file.bytes];
    });
    return String(await this.#call(["make_tree", tree], Buffer.concat(commands))).trim();
  }

  /** Changes the repository's files, which must be those of `from`. */
  async checkOut(from: string, to: string): Promise<void> {
    await this.#call(["check_out", from, to]);
  }

  diff(from: string, to: string, attributes = ""): Promise<Buffer> {
    return this.#call(["print_patch", from, to], attributes);
  }

  #call(words: string[], input: string | Buffer = ""): Promise<Buffer> {
    return this.#shell.call(["in_store", ...words], [typeof input === "string" ? Buffer.from(input) : input]);
  }
}

/** The folder, or the file, at the top of the repository that `path` begins with. */
export function topOf(path: string): string {
  return path.split("/", 1)[0] ?? "";
}

function blobsOf(versions: readonly FileVersion[]): string {
  return versions.map(({ blob }) => `${blob}\n`).join("");
}

function namesOf(paths: readonly Buffer[]): Buffer {
  return Buffer.concat(paths.flatMap((path) => [Buffer.from("./"), path, Buffer.alloc(1)]));
}

function pathsIn(names: Buffer): Buffer[] {
  const texts = names.toString("latin1").split("\0").slice(0, -1);
  return texts.map((name) => Buffer.from(name.slice("./".length), "latin1"));
}

/** A name that is not UTF-8 is given in git's quotes, as is one that could be taken for such a name. */
export function pathText(bytes: Buffer): string {
  return isUtf8(bytes) && !String(bytes).startsWith('"') ? String(bytes) : quoteBytes(bytes);
}

export function quotePath(path: string): string {
  return path.startsWith('"') ? path : quoteBytes(Buffer.from(path));
}

function quoteBytes(bytes: Buffer): string {
  return `"${bytes.toString("latin1").replace(/[^ -~]|["\\]/g, octalEscape)}"`;
}
