import { basename, parse } from "node:path";
import { groupBy, trialOf } from "../../analysis/trials.ts";
import { Refusal } from "../../formats/errors.ts";
import { readImport } from "../../imports/read-import.ts";
import { NO_SETTINGS, type Row, type Source } from "./source.ts";

const MAX_ARMS = 500;
const MAX_TRIALS = 2_000_000;

/** With no plan, every task that the table names is in every arm's denominator. */
export async function outcomesSource(file: string): Promise<Source> {
  const read = await readImport(file);
  if (read.kind === "predictions") {
    throw new Refusal(`${file} holds patches and no verdicts. Grade them with: swetrial import NAME ${file} --arm ARM`);
  }
  const { outcomes } = read;
  const tasks = [...new Set(outcomes.map(({ task }) => task))].sort();
  const rows = [...groupBy(outcomes, ({ arm }) => arm ?? parse(file).name)].map(
    ([name, ofArm]): Row => ({
      name,
      standing: "imported",
      settings: { ...NO_SETTINGS, imported: "outcomes" },
      tasks,
      repeats: ofArm.reduce((most, { repeat }) => Math.max(most, repeat), 1),
      trials: ofArm.map(trialOf),
    }),
  );
  if (rows.length > MAX_ARMS || rows.reduce((sum, { repeats }) => sum + repeats * tasks.length, 0) > MAX_TRIALS) {
    throw new Refusal(`${file} implies more than ${MAX_ARMS} arms or ${MAX_TRIALS} trials. Split it up.`);
  }
  const nothingElse = { question: null, notices: [], references: [], comparisons: [], prices: null, provenance: null };
  return { title: basename(file), rows, ...nothingElse };
}
