import { existsSync } from "node:fs";
import { extname } from "node:path";
import { refuseToOverwrite } from "../api/output.ts";
import { type ReportFormat, renderReport } from "../api/render-report.ts";
import { fileNamedBy, type ReportOptions, report } from "../api/report.ts";
import { Refusal } from "../formats/errors.ts";
import { Rates } from "../formats/model.ts";
import { save, writeOut } from "./output.ts";

interface Flags extends Pick<ReportOptions, "split" | "tasks"> {
  format?: ReportFormat;
  compare?: string[];
  prices?: string[];
  out?: string;
}

const FORMAT_BY_ENDING: Record<string, ReportFormat> = {
  ".html": "html",
  ".htm": "html",
  ".json": "json",
  ".md": "md",
  ".markdown": "md",
  ".tex": "latex",
  ".latex": "latex",
  ".csv": "csv",
};
/** Plain text under one of these names would be a file that nothing opens. */
const UNWRITTEN_ENDING = /^\.(pdf|svg|png|jpe?g|xlsx?|ods|docx?|odt|pptx?|parquet|tsv|jsonl|ya?ml|xml)$/;

const PRICES_USAGE =
  "--prices takes US dollars a million tokens, each once, as in input=4,cached_input=0.4,cache_write=5,output=20.";

export default async function (target: string, { compare, prices, out, ...options }: Flags) {
  if (out) refuseToOverwrite(out, fileNamedBy(target, {}));
  const format = options.format ?? formatFor(out ?? "");
  const made = await report(target, {
    ...options,
    compare: inPairs(compare ?? []),
    prices: prices?.map(parsePrices),
  });
  const text = await renderReport(made, format, out);
  if (out === undefined) writeOut(text);
  else save(out, text);
  if (format === "html" && out && existsSync(`${out}.trials`)) {
    console.error(`Some trials are in ${out}.trials/: keep it beside the page.`);
  }
  if (!made.finished) console.error("Unfinished: trials are missing, so some rows have bounds and no rate.");
}

function formatFor(out: string): ReportFormat {
  const ending = extname(out).toLowerCase();
  if (!UNWRITTEN_ENDING.test(ending)) return FORMAT_BY_ENDING[ending] ?? "table";
  const figure = /pdf|svg/.test(ending) ? " For a figure, use: swetrial plot" : "";
  throw new Refusal(
    `A report cannot be written as ${ending}. End --out in .html, .md, .tex, .csv, .json or .txt.${figure}`,
  );
}

export function inPairs([arm, baseline, ...more]: string[]): { arm: string; baseline: string }[] {
  if (arm === undefined) return [];
  if (baseline === undefined) throw new Refusal("--compare takes two different arms: ARM BASELINE.");
  return [{ arm, baseline }, ...inPairs(more)];
}

/** `input=4,output=20`, with `MODEL:` before it where it is for one model. A model's own name may hold a colon. */
export function parsePrices(text: string): Rates & { model?: string } {
  const colon = text.lastIndexOf(":");
  const given = new Map<string, number>();
  for (const pair of text.slice(colon + 1).split(",")) {
    const [, name, price] = /^\s*(\w+)\s*=\s*([\d.]+)\s*$/.exec(pair) ?? [];
    if (name === undefined || given.has(name)) throw new Refusal(PRICES_USAGE);
    given.set(name, Number(price));
  }
  const input = given.get("input");
  const { data } = Rates.safeParse({ cached_input: input, cache_write: input, ...Object.fromEntries(given) });
  if (!data) throw new Refusal(PRICES_USAGE);
  return colon < 0 ? data : { ...data, model: text.slice(0, colon).trim() };
}
