import { readFileSync } from "node:fs";
import { z } from "zod";
import { trialOf, withOverflowReruns } from "../../analysis/trials.ts";
import { Usage } from "../../formats/calls.ts";
import { StrategyName } from "../../formats/context.ts";
import { packagePath } from "../../formats/installation.ts";
import { Measures } from "../../formats/measures.ts";
import { Rates } from "../../formats/model.ts";
import { Result } from "../../formats/result.ts";
import { costOf } from "../../formats/spend.ts";
import { NO_SETTINGS, type ReportSource, type Row } from "./source.ts";

const PublishedContext = z.object({
  strategy: StrategyName,
  limit: z.int().nullable(),
  threshold: z.int().nullable(),
  output_cap: z.int().nullable(),
});

const PublishedTable = z.object({
  version: z.literal(1),
  title: z.string(),
  model: z.string(),
  prices: Rates,
  study: z.object({ source: z.string(), context: PublishedContext, on_overflow: PublishedContext }),
  paper: z.object({
    source: z.string(),
    rows: z.array(
      z.object({ name: z.string(), context: PublishedContext, tasks: z.int(), resolved: z.int(), usage: Usage }),
    ),
  }),
});

const StudyTrial = Result.pick({ task: true, resolved: true, exit_reason: true, cost: true }).extend({
  limit: z.int(),
  measures: Measures.pick({
    steps: true,
    usage: true,
    compactions: true,
    fallbacks: true,
    rebuilds: true,
    hist_calls: true,
  }),
});

/** The study's trials and the paper's token totals, as they ship with the package. */
export function publishedSource(): ReportSource {
  const read = (name: string) => readFileSync(packagePath("published", name), "utf8");
  const { title, model, prices, study, paper } = PublishedTable.parse(JSON.parse(read("table.json")));
  const lines = read("trials.jsonl").trim().split("\n");
  const trials = lines.map((line) => StudyTrial.parse(JSON.parse(line)));
  const under = ({ limit }: z.infer<typeof PublishedContext>) =>
    trials.filter((trial) => trial.limit === limit).map(trialOf);
  const first = under(study.context);
  const registered: Row = {
    name: "study structured",
    standing: "registered",
    settings: { ...NO_SETTINGS, model, source: study.source, context: study.context },
    tasks: first.map(({ task }) => task),
    repeats: 1,
    trials: first,
  };
  const postHoc: Row = {
    ...registered,
    name: "study structured (with reruns)",
    standing: "post_hoc",
    settings: { ...registered.settings, on_overflow: study.on_overflow },
    trials: withOverflowReruns(first, under(study.on_overflow)),
  };
  return {
    title,
    question: null,
    notices: [`Published figures, not results of swetrial: the study is ${study.source}, the paper ${paper.source}.`],
    rows: [registered, postHoc],
    references: paper.rows.map(({ context, ...row }) => ({
      ...row,
      source: paper.source,
      cost_per_task: costOf(row.usage, prices) / row.tasks,
      settings: { ...NO_SETTINGS, model, context },
    })),
    comparisons: [],
    prices,
    provenance: null,
  };
}
