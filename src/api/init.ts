import { existsSync, mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { basename, dirname, join } from "node:path";
import { parse } from "yaml";
import { listPrices, PRICE_LIST, priceDifference, pricesAsYaml } from "../experiment/list-prices.ts";
import { MODEL_DEFAULTS, resolveModel } from "../experiment/model.ts";
import { experimentJsonSchema } from "../experiment/schema.ts";
import { Refusal } from "../formats/errors.ts";
import { Experiment } from "../formats/experiment.ts";
import { packagePath } from "../formats/installation.ts";
import type { ModelConfig } from "../formats/model.ts";
import { findClash } from "../formats/names.ts";
import { enclosingProject, type ProjectOptions } from "./project.ts";

export interface InitOptions extends ProjectOptions {
  /** The model to start from, as `PROVIDER/NAME`. */
  model?: string;
  /** Gets a warning if the model has no list prices, or if the file's differ from them. */
  onNote?(text: string): void;
}

/** Writes a commented experiment file, with its model's list prices, and gives its path. */
export async function init(name: string, options: InitOptions = {}): Promise<string> {
  const { file } = new Experiment(options.root ?? enclosingProject(), name);
  const folder = dirname(file);
  const taken = existsSync(folder) && readdirSync(folder).find((other) => findClash([other, basename(file)]));
  if (taken) throw new Refusal(`${join(folder, taken)} already exists. Edit it, or choose another name.`);

  // The name of an experiment that ships with the package gives that experiment, with its own prices.
  const shipped = packagePath("experiments", basename(file));
  let text = readFileSync(existsSync(shipped) ? shipped : packagePath("src/experiment/template.yaml"), "utf8");
  if (options.model !== undefined) text = withModel(text, options.model);
  if (options.model !== undefined || !existsSync(shipped)) text = await withListPrices(text);
  const model = modelOf(text);
  const note = model.prices
    ? await priceDifference(model)
    : `${PRICE_LIST} has no prices for ${model.name}. Write model.prices, or costs will be unknown and unlimited.`;

  // With the day's date as the seed, nobody can suspect that it was picked for an easy sample.
  const seed = new Date().toISOString().slice(0, 10).replaceAll("-", "");
  mkdirSync(folder, { recursive: true });
  writeFileSync(file, text.replace("seed: SEED", `seed: ${seed}`), { flag: "wx" });
  const schemaFile = join(folder, "experiment.schema.json");
  // Removed first, since writing through a link that came with someone else's project could overwrite any file.
  rmSync(schemaFile, { force: true });
  writeFileSync(schemaFile, `${JSON.stringify(experimentJsonSchema(), null, 2)}\n`);
  if (note) options.onNote?.(note);
  return file;
}

function modelOf(text: string): ModelConfig {
  return resolveModel(MODEL_DEFAULTS, parse(text).model, {});
}

function withModel(text: string, given: string): string {
  const [, provider, name] = /^([a-z][a-z0-9_]*)\/([!-~]{1,200})$/.exec(given) ?? [];
  if (!provider || !name)
    throw new Refusal("--model takes PROVIDER/NAME, such as anthropic/claude-opus-5-5 or local/qwen3.");
  const variable = provider.toUpperCase();
  return (
    text
      .replace(/^ {2}provider: .*$/m, `  provider: ${provider} # reads ${variable}_API_KEY and ${variable}_BASE_URL`)
      .replace(/^ {2}name: .*$/m, () => `  name: ${JSON.stringify(name)}`)
      // Not every model takes these settings, so they are commented out.
      .replace(/^ {2}(?=(api|reasoning_effort): )/gm, "  # ")
  );
}

async function withListPrices(text: string): Promise<string> {
  const listed = await listPrices(modelOf(text));
  if (!listed) return text.replace(/^ {2}(?=(prices|cost_per_task|budget): )/gm, "  # ");
  return text.replace(/^ {2}prices: .*$/m, `  prices: ${pricesAsYaml(listed)}`);
}
