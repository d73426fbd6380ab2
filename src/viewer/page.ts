import { mkdirSync, readFileSync, writeFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import { runsOf } from "../analysis/trials.ts";
import { sha256 } from "../formats/hash.ts";
import { packagePath } from "../formats/installation.ts";
import { details } from "../report/details.ts";
import type { Report } from "../report/report.ts";
import { comparisons, headline, record } from "../report/summary.ts";
import { trialPath } from "../results/folders.ts";
import { contextChart, overviewCharts } from "./charts.ts";
import { grid } from "./grid.ts";
import { escaped, scriptValue, toMarkup } from "./markup.ts";
import { readTrialPage } from "./trial-page.ts";

/** Small enough to send by mail, and to open at once. */
const MAX_EMBEDDED_BYTES = 15e6;

/** One page that needs no network. Trials past its size limit go into a folder beside `out`. */
export function toHtml(report: Report, out: string | undefined): string {
  const echarts = dirname(createRequire(import.meta.url).resolve("echarts/package.json"));
  const shipped = (file: string) => readFileSync(packagePath("src/viewer", file), "utf8");
  const scripts = [
    `window.trials = ${scriptValue(packedTrials(report, out))};`,
    readFileSync(join(echarts, "dist/echarts.common.min.js"), "utf8"),
    shipped("page.js"),
  ].map((script) => script.replaceAll("\r", ""));
  const allowed = scripts.map((script) => `'sha256-${Buffer.from(sha256(script), "hex").toString("base64")}'`);
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'self' file: ${allowed.join(" ")}">
<title>${escaped(report.title)}</title>
<style>${shipped("page.css")}</style>
</head>
<body>
<main>
${toMarkup(headline(report))}
${overviewCharts(report.arms)}
${toMarkup(comparisons(report))}
${grid(report.rows)}
${toMarkup([...details(report), ...record(report)])}
</main>
<dialog aria-label="Trial" closedby="any"><form method="dialog"><button>Close</button></form><article></article></dialog>
${scripts.map((script) => `<script>${script}</script>`).join("\n")}
</body>
</html>
`;
}

/** From each trial's path to its compressed markup, or to the script that holds it. */
function packedTrials({ rows, experiment }: Report, out: string | undefined) {
  const packed: Record<string, { gzip: string } | { file: string }> = {};
  if (!experiment) return packed;
  const ids = rows.flatMap(({ trials }) => trials.flatMap(runsOf)).flatMap(({ id }) => id ?? []);
  let bytes = 0;
  for (const [path, id] of new Map(ids.map((id) => [trialPath(id), id]))) {
    const { top, sizes, rest } = readTrialPage(experiment, id);
    const markup = toMarkup(top) + contextChart(sizes) + toMarkup(rest);
    const page = { gzip: gzipSync(markup, { level: 3 }).toString("base64") };
    bytes += page.gzip.length;
    packed[path] = out && bytes > MAX_EMBEDDED_BYTES ? { file: writeBeside(out, path, page) } : page;
  }
  if (out && bytes > MAX_EMBEDDED_BYTES) console.error(`Some trials are in ${out}.trials/: keep it beside the page.`);
  return packed;
}

function writeBeside(out: string, path: string, page: object): string {
  const file = `${sha256(path).slice(0, 16)}.js`;
  mkdirSync(`${out}.trials`, { recursive: true });
  writeFileSync(join(`${out}.trials`, file), `trials[${scriptValue(path)}] = ${scriptValue(page)};\n`);
  return `${encodeURIComponent(basename(out))}.trials/${file}`;
}
