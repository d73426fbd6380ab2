import { isUtf8 } from "node:buffer";
import { posix } from "node:path";
import type { FileChange } from "../../src/formats/actions.ts";
import { type Difference, type Edit, type GitObjects, quotePath } from "./git-objects.ts";

/** The most that the files of one patch, or of one step in the journal, may hold. */
const MAX_BYTES = 10_000_000;
/** Counted for each file besides its content, which bounds the number of files too. */
const BYTES_PER_FILE = 1000;
const ATTRIBUTES = ".gitattributes";

/** The repository's files, against the snapshot that was taken when the container started. */
export class Repository {
  readonly #objects: GitObjects;
  readonly #snapshot: string;
  #reported: string;

  constructor(objects: GitObjects, snapshot: string) {
    this.#objects = objects;
    this.#snapshot = snapshot;
    this.#reported = snapshot;
  }

  async changes(): Promise<FileChange[]> {
    const tree = await this.#objects.currentTree("quick");
    const differences = await this.#objects.differences(this.#reported, tree);
    const written = differences.filter(({ after }) => after);
    const stored = withinCap(written, ({ after }) => after?.size ?? 0);
    const contents = await this.#objects.read([...stored].flatMap(({ after }) => after ?? []));
    this.#reported = tree;
    return differences.map((difference) => {
      const { path, after } = difference;
      const content = after && stored.has(difference) ? contents.get(after.blob) : undefined;
      return { path, mode: after?.mode ?? null, content: content?.toString("base64") ?? null };
    });
  }

  async restore(changes: readonly FileChange[]): Promise<void> {
    const tree = await this.#objects.currentTree("thorough");
    const rerun = new Map(
      (await this.#objects.differences(this.#snapshot, tree)).map(({ path, after }) => [path, after]),
    );
    const latest = new Map(changes.map((change) => [change.path, change]));
    const edits = [...latest.values()].flatMap(({ path, mode, content }): Edit[] => {
      if (mode === null) return [{ path }];
      if (content !== null) return [{ path, file: { mode, bytes: Buffer.from(content, "base64") } }];
      // The journal has no bytes for it, so it stays as the rerun commands left it.
      return rerun.has(path) ? [{ path, file: rerun.get(path) }] : [];
    });
    this.#reported = await this.#objects.edit(this.#snapshot, edits);
    await this.#objects.checkOut(tree, this.#reported);
  }

  async patch(paths?: readonly string[]): Promise<{ patch: string; left_out: string[] }> {
    const all = await this.#objects.differences(this.#snapshot, await this.#objects.currentTree("thorough"));
    const wanted = paths?.length ? all.filter(isUnder(paths)) : all;
    const kept = withinCap(wanted, ({ before, after }) => Math.max(before?.size ?? 0, after?.size ?? 0));
    let patch = await this.#diff([...kept]);
    if (!isUtf8(patch)) {
      // git has no binary form for a link.
      for (const link of await this.#notUtf8([...kept].filter(isLink))) kept.delete(link);
      patch = await this.#diff([...kept], await this.#notUtf8([...kept]));
    }
    return { patch: String(patch), left_out: wanted.filter((file) => !kept.has(file)).map(({ path }) => path) };
  }

  /** The patch also marks `binary` files in .gitattributes, or the harness would fail to decode its own `git diff`. */
  async #diff(files: readonly Difference[], binary: readonly Difference[] = []): Promise<Buffer> {
    if (files.length === 0) return Buffer.alloc(0);
    const edits = files.map(({ path, after }) => ({ path, file: after }));
    const tree = await this.#objects.edit(this.#snapshot, edits);
    if (binary.length === 0) return this.#objects.diff(this.#snapshot, tree);
    const existing = await this.#objects.readPath(tree, ATTRIBUTES);
    const paths = [...binary.map(({ path }) => path), ...(isUtf8(existing) ? [] : [ATTRIBUTES])];
    const attributes = paths.map((path) => `/${asPattern(path)} -diff\n`).join("");
    const bytes = Buffer.concat([existing, Buffer.from(`\n${attributes}`)]);
    const marked = await this.#objects.edit(tree, [{ path: ATTRIBUTES, file: { mode: "100644", bytes } }]);
    return this.#objects.diff(this.#snapshot, marked, attributes);
  }

  async #notUtf8(files: readonly Difference[]): Promise<Difference[]> {
    const versions = ({ before, after }: Difference) => [before ?? [], after ?? []].flat();
    const contents = await this.#objects.read(files.flatMap(versions));
    return files.filter((file) => versions(file).some(({ blob }) => !isUtf8(contents.get(blob) ?? Buffer.alloc(0))));
  }
}

/** Prefers what a fix looks like to what a build does: old files, then new ones in quiet folders, then small ones. */
function withinCap(files: readonly Difference[], sizeOf: (file: Difference) => number): Set<Difference> {
  const folderOf = ({ path }: Difference) => path.split("/", 1)[0];
  const crowds = new Map<string | undefined, number>();
  for (const file of files) crowds.set(folderOf(file), (crowds.get(folderOf(file)) ?? 0) + 1);
  const crowd = (file: Difference) => (file.before ? 0 : (crowds.get(folderOf(file)) ?? 0));
  const storable = files.filter((file) => sizeOf(file) < MAX_BYTES);
  const ranked = storable.sort((a, b) => crowd(a) - crowd(b) || sizeOf(a) - sizeOf(b));
  const kept = new Set<Difference>();
  let room = MAX_BYTES;
  for (const file of ranked) {
    if (sizeOf(file) + BYTES_PER_FILE > room) continue;
    room -= sizeOf(file) + BYTES_PER_FILE;
    kept.add(file);
  }
  return kept;
}

/** `paths` are files or folders, absolute or relative to the repository. */
function isUnder(paths: readonly string[]): (file: Difference) => boolean {
  const prefixes = paths.map((path) => posix.join(posix.resolve("/testbed", path), "/"));
  return ({ path }) => prefixes.some((prefix) => `/testbed/${path}/`.startsWith(prefix));
}

function isLink({ before, after }: Difference): boolean {
  return [before?.mode, after?.mode].includes("120000");
}

/** Any byte that would need quoting becomes a wildcard. */
function asPattern(path: string): string {
  return quotePath(path)
    .slice(1, -1)
    .replace(/\\\d{3}|[^\w./-]/g, "?");
}
