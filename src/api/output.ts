import { existsSync, mkdirSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import { writingTo } from "../formats/disk-errors.ts";
import { Refusal } from "../formats/errors.ts";

/** Keeps a slip of `--out` off a project's record, its experiment files and the `input` that was read. */
export function refuseToOverwrite(out: string, input?: string): void {
  const target = existsSync(out) ? realpathSync(out) : resolve(out);
  const isInput = input !== undefined && existsSync(input) && existsSync(out) && isWithin(target, realpathSync(input));
  if (isInput || belongsToProject(target)) {
    throw new Refusal(`Writing to ${out} could destroy data. Choose another --out.`);
  }
}

function isWithin(path: string, folder: string): boolean {
  return path === folder || path.startsWith(folder + sep);
}

/** Any folder above `path` may be a project's root, since commands run from its subfolders too. */
function belongsToProject(path: string, root = dirname(path)): boolean {
  const [folder = "", , ...below] = relative(root, path).split(sep);
  const inRecord = ["results", "preregistration"].includes(folder) && below.length > 0;
  const isRecord = inRecord && (below.length > 1 || /\.jsonl$|^(plan\.md|sample\.json)$/.test(below[0] ?? ""));
  const isPlan = folder === "experiments" && /\.ya?ml$/.test(path);
  if (isPlan || (isRecord && existsSync(join(root, "preregistration")))) return true;
  return root !== dirname(root) && belongsToProject(path, dirname(root));
}

export function writeFile(path: string, contents: string | Uint8Array): void {
  if (statSync(path, { throwIfNoEntry: false })?.isDirectory()) {
    throw new Refusal(`${path} is a folder. Give --out a file.`);
  }
  writingTo(path, () => {
    mkdirSync(dirname(path), { recursive: true });
    writeFileSync(path, contents);
  });
}
