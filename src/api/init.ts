import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { experimentJsonSchema } from "../experiment/schema.ts";
import { Refusal } from "../formats/errors.ts";
import { Experiment } from "../formats/experiment.ts";
import { packagePath } from "../formats/installation.ts";
import { findClash } from "../formats/names.ts";
import type { ProjectOptions } from "./project.ts";
import { enclosingProject } from "./project.ts";

/** Writes a commented experiment file, and gives its path. */
export function init(name: string, { root = enclosingProject() }: ProjectOptions = {}): string {
  const { file } = new Experiment(root, name);
  const folder = dirname(file);
  const taken = existsSync(folder) && readdirSync(folder).find((other) => findClash([other, basename(file)]));
  if (taken) throw new Refusal(`${join(folder, taken)} already exists. Edit it, or choose another name.`);

  // The day's date is a seed that was plainly not picked for its sample.
  const seed = new Date().toISOString().slice(0, 10).replaceAll("-", "");
  // The name of an experiment that ships with the package gives that experiment.
  const shipped = packagePath("experiments", basename(file));
  const template = readFileSync(existsSync(shipped) ? shipped : packagePath("src/experiment/template.yaml"), "utf8");
  mkdirSync(folder, { recursive: true });
  writeFileSync(file, template.replace("SEED", seed), { flag: "wx" });
  writeFileSync(join(folder, "experiment.schema.json"), `${JSON.stringify(experimentJsonSchema(), null, 2)}\n`);
  return file;
}
