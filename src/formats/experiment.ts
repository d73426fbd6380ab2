import { existsSync, realpathSync } from "node:fs";
import { isAbsolute, join, relative, sep } from "node:path";
import { checkName } from "./names.ts";

/** Where an experiment's files are: under the project's root folder, by its name. In a message it reads as that name. */
export class Experiment {
  readonly root: string;
  readonly name: string;

  constructor(root: string, name: string) {
    this.root = root;
    this.name = checkName(name);
  }

  get file(): string {
    return join(this.root, "experiments", `${this.name}.yaml`);
  }

  get ledgerFolder(): string {
    return join(this.root, "preregistration", this.name);
  }

  get resultsFolder(): string {
    return join(this.root, "results", this.name);
  }

  toString(): string {
    return this.name;
  }
}

/** A path that an experiment file gives is looked for from the project's folder, and then from experiments/. */
export function findNamedFile(root: string, path: string): string | undefined {
  const candidates = isAbsolute(path) ? [path] : [join(root, path), join(root, "experiments", path)];
  return candidates.find(existsSync);
}

/** Whether an existing file, with its links followed, is outside the project's folder. */
export function leadsOutside(root: string, file: string): boolean {
  const fromRoot = relative(realpathSync(root), realpathSync(file));
  return isAbsolute(fromRoot) || fromRoot.split(sep)[0] === "..";
}
