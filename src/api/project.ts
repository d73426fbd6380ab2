// This folder has what each command does, a file for each: it takes the lock, checks, and returns data without printing.
// Every command starts here, by checking its options and finding its experiment.

import { existsSync } from "node:fs";
import { dirname, join, relative, resolve } from "node:path";
import { Experiment } from "../formats/experiment.ts";
import { checkOptions } from "./options.ts";

export interface ProjectOptions {
  /** The folder that holds experiments/. By default, the nearest such folder from the current one up. */
  root?: string;
}

/** The experiment of that name in `root` or, without one, in the nearest folder that has it. It need not exist yet. */
export function locate(name: string, options: ProjectOptions): Experiment {
  checkOptions(options);
  if (options.root !== undefined) return new Experiment(options.root, name);
  const candidates = foldersAbove().map((folder) => new Experiment(folder, name));
  return candidates.find(exists) ?? new Experiment(enclosingProject(), name);
}

export function exists({ file, ledgerFolder }: Experiment): boolean {
  return existsSync(file) || existsSync(ledgerFolder);
}

/**
 * Where a new experiment goes: the current folder, unless that is inside the experiments/, preregistration/ or results/
 * of a project that `init` made.
 */
export function enclosingProject(): string {
  const [current = ".", ...above] = foldersAbove();
  const isInside = (folder: string) =>
    existsSync(join(folder, "experiments", "experiment.schema.json")) &&
    /^(experiments|preregistration|results)(\/|$)/.test(relative(folder, current));
  return above.find(isInside) ?? current;
}

/** A path that a caller gave: from `root` where there is one, and otherwise from the current folder. */
export function inProject(path: string, { root }: ProjectOptions): string {
  return root === undefined ? path : resolve(root, path);
}

/** The current folder and those above it, as relative paths, which keep messages short. */
function foldersAbove(folder = process.cwd()): string[] {
  const parent = dirname(folder);
  return [relative(".", folder) || ".", ...(parent === folder ? [] : foldersAbove(parent))];
}
