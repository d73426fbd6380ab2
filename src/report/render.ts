import { details } from "./details.ts";
import { toJson } from "./formats/json.ts";
import { toLatex } from "./formats/latex.ts";
import { toMarkdown } from "./formats/markdown.ts";
import { toTerminal } from "./formats/terminal.ts";
import type { Report } from "./report.ts";
import { comparisons, headline, record } from "./summary.ts";

const whole = (report: Report) => [...headline(report), ...comparisons(report), ...details(report), ...record(report)];

/** `out` is the file that the text is meant for, if any. */
export const FORMATS = {
  table: (report) => toTerminal(whole(report)),
  md: (report) => toMarkdown(whole(report)),
  latex: (report) => toLatex([...headline(report), ...comparisons(report), ...record(report)]),
  json: ({ rows, ...figures }) => toJson(figures),
  csv: async (report) => (await import("./formats/csv.ts")).toCsv(report),
  html: async (report, out) => (await import("./html/page.ts")).toHtml(report, out),
} satisfies Record<string, (report: Report, out: string | undefined) => string | Promise<string>>;
