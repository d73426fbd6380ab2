import { isUtf8 } from "node:buffer";
import { hash } from "node:crypto";
import type { FirstProcess } from "../docker/first-process.ts";
import { octalEscape } from "../docker/quote.ts";

/** Stands for a file too large to store. */
const OVERSIZE_TEXT = "swetrial: a file that is too large to store";
const OVERSIZE_BLOB = hash("sha1", `blob ${OVERSIZE_TEXT.length}\0${OVERSIZE_TEXT}`);
const DIFFERENCE = /:(\d+) (\d+) (\w+) (\w+) \w\0([^\0]+)\0/g;
const ABSENT = "000000";

export interface Version {
  mode: string;
  blob: string;
  /** Infinity where the file is too large to store. */
  size: number;
}

export interface Difference {
  path: string;
  before?: Version;
  after?: Version;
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

  /** A `quick` search relies on how an overlay keeps folders' times. A `thorough` one looks at every file. */
  async currentTree(search: "quick" | "thorough"): Promise<string> {
    return String(await this.#call(["current_tree", OVERSIZE_TEXT, search])).trim();
  }

  async differences(from: string, to: string): Promise<Difference[]> {
    if (from === to) return [];
    const raw = await this.#call(["git", "diff-tree", "-r", "-z", from, to]);
    const rows = [...raw.toString("latin1").matchAll(DIFFERENCE)];
    const blobs = rows.flatMap((row) => `${row[3]}\n${row[4]}\n`).join("");
    const sizes = String(await this.#call(["git", "cat-file", "--batch-check=%(objectsize)"], blobs)).split("\n");
    const version = (mode = ABSENT, blob = "", size = "") =>
      mode === ABSENT ? undefined : { mode, blob, size: blob === OVERSIZE_BLOB ? Infinity : Number(size) };
    return rows.map(([, oldMode, newMode, oldBlob, newBlob, path = ""], index) => ({
      path: pathText(path),
      before: version(oldMode, oldBlob, sizes[2 * index]),
      after: version(newMode, newBlob, sizes[2 * index + 1]),
    }));
  }

  /** The bytes of each version, by its blob. */
  async read(versions: readonly Version[]): Promise<Map<string, Buffer>> {
    const contents = new Map<string, Buffer>();
    if (versions.length === 0) return contents;
    const output = await this.#call(["git", "cat-file", "--batch"], versions.map(({ blob }) => `${blob}\n`).join(""));
    let at = 0;
    for (const { blob, size } of versions) {
      at = output.indexOf("\n", at) + 1;
      contents.set(blob, output.subarray(at, at + size));
      at += size + 1;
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

/** A name that is not UTF-8 is given in git's quotes, as is one that could be taken for such a name. */
function pathText(latin1: string): string {
  const bytes = Buffer.from(latin1, "latin1");
  return isUtf8(bytes) && !latin1.startsWith('"') ? String(bytes) : quoteBytes(bytes);
}

export function quotePath(path: string): string {
  return path.startsWith('"') ? path : quoteBytes(Buffer.from(path));
}

function quoteBytes(bytes: Buffer): string {
  return `"${bytes.toString("latin1").replace(/[^ -~]|["\\]/g, octalEscape)}"`;
}
