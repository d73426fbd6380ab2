// This folder has what each command does, a file for each: it takes the lock, checks, and returns data without printing.
// Every command starts here, by finding its experiment.

import { existsSync } from "node:fs";
import { dirname, join, relative } from "node:path";
import { Experiment } from "../formats/experiment.ts";

export interface ProjectOptions {
  /** The folder that holds experiments/. By default, the nearest such folder from the current one up. */
  root?: string;
}

export function locate(name: string, { root }: ProjectOptions): Experiment {
  const candidates = root === undefined ? foldersAbove().map((folder) => new Experiment(folder, name)) : [];
  const found = candidates.find(({ file, ledgerFolder }) => existsSync(file) || existsSync(ledgerFolder));
  return found ?? new Experiment(root ?? enclosingProject(), name);
}

/** For an experiment that has no files yet. A folder that merely lies below someone's experiments/ is its own root. */
export function enclosingProject(): string {
  const [current = ".", ...above] = foldersAbove();
  const isInside = (folder: string) =>
    existsSync(join(folder, "experiments", "experiment.schema.json")) &&
    /^(experiments|preregistration|results)(\/|$)/.test(relative(folder, current));
  return above.find(isInside) ?? current;
}

/** As relative paths, which keeps the paths in messages short. */
function foldersAbove(folder = process.cwd()): string[] {
  const parent = dirname(folder);
  return [relative(".", folder) || ".", ...(parent === folder ? [] : foldersAbove(parent))];
}
