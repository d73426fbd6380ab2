import { details, whyTrialsFail } from "../report/details.ts";
import { toJson } from "../report/formats/json.ts";
import { toLatex } from "../report/formats/latex.ts";
import { toMarkdown } from "../report/formats/markdown.ts";
import { toTerminal } from "../report/formats/terminal.ts";
import type { Report } from "../report/report.ts";
import { comparisons, headline, record } from "../report/summary.ts";
import { checkChoice } from "./options.ts";

const whole = (report: Report) => [
  ...headline(report),
  ...comparisons(report),
  ...whyTrialsFail(report),
  ...details(report),
  ...record(report),
];

export const FORMATS = {
  table: (report) => toTerminal(whole(report)),
  md: (report) => toMarkdown(whole(report)),
  latex: (report) => toLatex([...headline(report), ...comparisons(report), ...record(report)]),
  json: ({ rows, experiment, ...figures }) => toJson(figures),
  csv: async (report) => (await import("../report/formats/csv.ts")).toCsv(report),
  html: async (report, out) => (await import("../viewer/page.ts")).toHtml(report, out),
} satisfies Record<string, (report: Report, out: string | undefined) => string | Promise<string>>;

export type ReportFormat = keyof typeof FORMATS;

/** `out` is the file that the text is meant for, if any: a large page keeps some trials in a folder beside it. */
export async function renderReport(report: Report, format: ReportFormat, out?: string): Promise<string> {
  checkChoice("format", format, Object.keys(FORMATS));
  return FORMATS[format](report, out);
}
