import { isUtf8 } from "node:buffer";
import { type Difference, type FileVersion, type GitObjects, quotePath, topOf } from "./git-objects.ts";

/** The most that the files of one patch may hold. */
const FILES_BYTES = 10_000_000;
/** Counted for each file besides its content, which bounds the number of files too. */
const BYTES_PER_FILE = 1000;
/** The most that the patch may take in the journal, where JSON spells a control character in six. */
const JOURNAL_BYTES = 16_000_000;
const ATTRIBUTES = ".gitattributes";

/** A patch to the tree `start`, and the files of `wanted` that it had room for. */
export async function writePatch(objects: GitObjects, start: string, wanted: readonly Difference[]) {
  if (wanted.length === 0) return { patch: "", files: [] };
  const sizes = await objects.sizes(wanted.flatMap(versionsOf));
  const sizeOf = (file: Difference) => Math.max(...versionsOf(file).map(({ blob }) => sizes.get(blob) ?? 0));
  // Two files that are too large to store both have the size Infinity.
  const ranked = byLikelihood(wanted.toSorted((a, b) => sizeOf(a) - sizeOf(b) || 0));
  for (let room = FILES_BYTES; ; room /= 2) {
    let files = within(room, ranked, (file) => sizeOf(file) + BYTES_PER_FILE);
    let patch = await diff(objects, start, files);
    if (!isUtf8(patch)) {
      const binary = await notUtf8(objects, files);
      // git has no binary form for a link.
      files = files.filter((file) => !(isLink(file) && binary.has(file)));
      patch = await diff(objects, start, files, binary);
    }
    const escaped = patch.reduce((sum, byte) => sum + (byte < 32 && byte !== 10 ? 6 : 1), 0);
    if (escaped <= JOURNAL_BYTES) return { patch: String(patch), files };
  }
}

/** Puts what a fix looks like before what a build does: old files, then new ones in quiet folders. */
export function byLikelihood(files: readonly Difference[]): Difference[] {
  const crowds = new Map<string, number>();
  for (const { path } of files) crowds.set(topOf(path), (crowds.get(topOf(path)) ?? 0) + 1);
  const crowd = ({ before, path }: Difference) => (before ? 0 : (crowds.get(topOf(path)) ?? 0));
  return files.toSorted((a, b) => crowd(a) - crowd(b));
}

/** Takes each item, in order, that there is still room for. */
export function within<Item>(room: number, items: readonly Item[], sizeOf: (item: Item) => number): Item[] {
  let left = room;
  return items.filter((item) => {
    if (sizeOf(item) > left) return false;
    left -= sizeOf(item);
    return true;
  });
}

/** The patch also marks `binary` files in .gitattributes, or the harness would fail to decode its own `git diff`. */
async function diff(objects: GitObjects, start: string, files: readonly Difference[], binary = new Set<Difference>()) {
  if (files.length === 0) return Buffer.alloc(0);
  const edits = files.map(({ path, after }) => ({ path, file: after }));
  const tree = await objects.edit(start, edits);
  const toMark = files.filter((file) => binary.has(file)).map(({ path }) => path);
  if (toMark.length === 0) return objects.diff(start, tree);
  const existing = await objects.readPath(tree, ATTRIBUTES);
  const paths = [...toMark.sort(), ...(isUtf8(existing) ? [] : [ATTRIBUTES])];
  const attributes = paths.map((path) => `/${asPattern(path)} -diff\n`).join("");
  const bytes = Buffer.concat([existing, Buffer.from(`\n${attributes}`)]);
  const marked = await objects.edit(tree, [{ path: ATTRIBUTES, file: { mode: "100644", bytes } }]);
  return objects.diff(start, marked, attributes);
}

async function notUtf8(objects: GitObjects, files: readonly Difference[]): Promise<Set<Difference>> {
  const contents = await objects.read(files.flatMap(versionsOf));
  const isText = ({ blob }: FileVersion) => isUtf8(contents.get(blob) ?? Buffer.alloc(0));
  return new Set(files.filter((file) => !versionsOf(file).every(isText)));
}

function versionsOf({ before, after }: Difference): FileVersion[] {
  return [before ?? [], after ?? []].flat();
}

function isLink(file: Difference): boolean {
  return versionsOf(file).some(({ mode }) => mode === "120000");
}

/** Any byte that would need quoting becomes a wildcard. */
function asPattern(path: string): string {
  return quotePath(path)
    .slice(1, -1)
    .replace(/\\\d{3}|[^\w./-]/g, "?");
}
