import { existsSync, mkdirSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { dirname, join, relative, resolve, sep } from "node:path";
import { writingTo } from "../formats/disk-errors.ts";
import { Refusal } from "../formats/errors.ts";

const EXPERIMENT_FILE = /^experiments\/.*\.ya?ml$/;
/** A report may be written into results/NAME itself, but not over the files there, nor into a trial's folder. */
const RECORD_FILE = /^(results|preregistration)\/[^/]+\/(.*\/.*|.*\.jsonl|plan\.md|(sample|tried|unfinished)\.json)$/;

/** Refuses an `--out` that would overwrite a project's record, an experiment file, or the `input` that was read. */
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
  const inside = relative(root, path).split(sep).join("/");
  if (EXPERIMENT_FILE.test(inside)) return true;
  if (RECORD_FILE.test(inside) && existsSync(join(root, "preregistration"))) return true;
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
