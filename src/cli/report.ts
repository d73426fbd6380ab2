import { existsSync } from "node:fs";
import { parse } from "node:path";
import { locate } from "../api/project.ts";
import { FORMATS } from "../api/render-report.ts";
import { Refusal } from "../formats/errors.ts";
import { Prices } from "../formats/model.ts";
import type { Split } from "../formats/plan.ts";
import { reportOf } from "../report/report.ts";
import type { Source } from "../report/sources/source.ts";
import { refuseToOverwrite, writeOutput } from "./output.ts";

interface Options {
  split?: Split;
  format: keyof typeof FORMATS;
  compare?: string[];
  prices?: string;
  out?: string;
}

export default async function report(target: string, { split, format, compare, prices, out }: Options): Promise<void> {
  // An experiment's name may hold a dot too.
  const isFile = /[\\/]|\.(csv|tsv|jsonl?)$/i.test(target) || (target.includes(".") && existsSync(target));
  if (isFile && /\.ya?ml$/.test(target))
    throw new Refusal(`Give the experiment's name, not its file: ${parse(target).name}`);
  if (out) refuseToOverwrite(out, isFile ? target : undefined);
  const source = await (isFile ? fileSource(target, split) : namedSource(target, split));
  const made = reportOf({
    ...source,
    comparisons: withAsked(source.comparisons, compare ?? []),
    prices: prices === undefined ? source.prices : parsePrices(prices),
  });
  writeOutput(await FORMATS[format](made, out), out);
  if (!made.finished) console.error("Unfinished: trials are missing, so some rows have bounds and no rate.");
}

async function fileSource(file: string, split: Split | undefined): Promise<Source> {
  if (split) throw new Refusal("A table of outcomes has no splits. Leave out --split.");
  return (await import("../report/sources/outcomes.ts")).outcomesSource(file);
}

async function namedSource(name: string, split: Split | undefined): Promise<Source> {
  if (name !== "published")
    return (await import("../report/sources/experiment.ts")).experimentSource(locate(name, {}), split);
  if (split === "tuning") throw new Refusal("The published figures have no tuning split. Leave out --split.");
  return (await import("../report/sources/published.ts")).publishedSource();
}

/** A pair that is compared already keeps its standing. */
function withAsked(comparisons: Source["comparisons"], [arm, baseline, ...more]: string[]): Source["comparisons"] {
  if (arm === undefined) return comparisons;
  if (baseline === undefined || arm === baseline)
    throw new Refusal("--compare takes two different arms: ARM BASELINE.");
  const isNew = !comparisons.some((one) => one.arm === arm && one.baseline === baseline);
  return withAsked(
    isNew ? [...comparisons, { arm, baseline, margin: null, standing: "exploratory" }] : comparisons,
    more,
  );
}

function parsePrices(text: string): Prices {
  const pairs = text.split(",").map((pair) => pair.split("=").map((part) => part.trim()));
  const given = Object.fromEntries(pairs.map(([name, price]) => [name, Number(price || Number.NaN)]));
  const { data } = Prices.safeParse({ cached_input: given.input, cache_write: given.input, ...given });
  if (data) return data;
  throw new Refusal(
    "--prices takes US dollars a million tokens, as in input=4,cached_input=0.4,cache_write=5,output=20.",
  );
}
