import { resolve } from "node:path";
import type { ProjectOptions } from "./project.ts";

/** A path that a caller gave: from `root` where there is one, and otherwise from the current folder. */
export function inProject(path: string, { root }: ProjectOptions): string {
  return root === undefined ? path : resolve(root, path);
}
