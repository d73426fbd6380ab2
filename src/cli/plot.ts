import { extname } from "node:path";
import { refuseToOverwrite } from "../api/output.ts";
import { type PlotOptions, plot } from "../api/plot.ts";
import { fileNamedBy } from "../api/report.ts";
import { Refusal } from "../formats/errors.ts";
import { save } from "./output.ts";
import { inPairs } from "./report.ts";

interface Flags extends Pick<PlotOptions, "split" | "kind" | "task"> {
  out: string;
  arm?: string[];
  compare?: string[];
}

export default async function (target: string, { out, arm, compare = [], ...options }: Flags) {
  const format = extname(out).slice(1).toLowerCase();
  if (format !== "svg" && format !== "pdf") throw new Refusal("A figure is SVG or PDF. End --out in .svg or .pdf.");
  refuseToOverwrite(out, fileNamedBy(target, {}));
  save(out, await plot(target, { ...options, format, arms: arm, compare: inPairs(compare) }));
}
