import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { experimentJsonSchema } from "../plan/experiment.ts";
import { experimentPath } from "../plan/experiment-file.ts";
import { findClash } from "../plan/names.ts";
import { Refusal } from "../protocol/errors.ts";
import { packagePath } from "../protocol/installation.ts";

export default function (name: string): void {
  const file = experimentPath(name);
  const folder = dirname(file);
  const taken = existsSync(folder) && readdirSync(folder).find((other) => findClash([other, basename(file)]));
  if (taken) throw new Refusal(`${join(folder, taken)} already exists. Edit it, or choose another name.`);

  // The day's date is a seed that was plainly not picked for its sample.
  const seed = new Date().toISOString().slice(0, 10).replaceAll("-", "");
  // The name of an experiment that ships with the package gives that experiment.
  const shipped = packagePath(file);
  const template = readFileSync(existsSync(shipped) ? shipped : packagePath("src/plan/template.yaml"), "utf8");
  mkdirSync(folder, { recursive: true });
  writeFileSync(file, template.replace("SEED", seed), { flag: "wx" });
  writeFileSync(join(folder, "experiment.schema.json"), `${JSON.stringify(experimentJsonSchema(), null, 2)}\n`);
  console.log(`Wrote ${file}. Edit it, and then: swetrial register ${name}`);
}
