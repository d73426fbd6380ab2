import { parse, resolve } from "node:path";
import { type FinishedTrial, groupBy, slotKey, trialOf } from "../../analysis/trials.ts";
import { Refusal } from "../../formats/errors.ts";
import { sum } from "../../formats/numbers.ts";
import { mostRepeats, slotsOf } from "../../formats/plan.ts";
import { byCause, type ImportedOutcome, type Outcomes, unresolved } from "../../readers/imported.ts";
import { hashImport, readOutcomes } from "../../readers/read-import.ts";
import { counted } from "../../text/figures.ts";
import { NO_SETTINGS, type ReportSource, type Row } from "./source.ts";

const MAX_ARMS = 500;
const MAX_TRIALS = 2_000_000;

/**
 * With no plan, every task that the file names is in every arm's denominator. `total` is how many were run: those
 * beyond the named count as unresolved.
 */
export async function outcomesSource(path: string, total?: number): Promise<ReportSource> {
  const read = await readOutcomes(path);
  const { base, name: fileName } = parse(resolve(path));
  const named = [...new Set(read.outcomes.map(({ task }) => task))].sort();
  const size = total ?? read.omits?.total;
  if (size !== undefined && size < named.length) {
    throw new Refusal(`${path} names ${named.length} tasks, which is more than --tasks ${size}.`);
  }
  const unnamed = Array.from({ length: (size ?? named.length) - named.length }, (_, index) => `(unnamed ${index + 1})`);
  const tasks = [...named, ...unnamed];
  if (tasks.length === 0) throw new Refusal(`${path} names no task. Say how many were run with --tasks.`);
  const byArm = groupBy(read.outcomes, ({ arm }) => arm ?? fileName);
  if (byArm.size === 0) byArm.set(fileName, []);
  const planned = sum([...byArm.values()].map(mostRepeats)) * tasks.length;
  if (byArm.size > MAX_ARMS || planned > MAX_TRIALS) {
    throw new Refusal(`${path} implies more than ${MAX_ARMS} arms or ${MAX_TRIALS} trials. Split it up.`);
  }

  const sha256 = hashImport(read, path);
  const totalUnknown = read.omits?.which === "failed" && size === undefined;
  const allNamed = unnamed.length === 0 && !totalUnknown;
  const rows = [...byArm].map(([name, ofArm]): Row => {
    const repeats = mostRepeats(ofArm);
    const leftOut = size === undefined ? [] : failuresLeftOut(ofArm, tasks, repeats);
    const record = { sha256, trials: ofArm.length, counted_unresolved: byCause(ofArm), after_start: false };
    return {
      name,
      standing: "imported",
      settings: { ...NO_SETTINGS, imported: "outcomes", import_files: [record] },
      tasks,
      repeats,
      trials: [...ofArm, ...leftOut].map((outcome) => asTrial(outcome, allNamed)),
      totalUnknown,
    };
  });
  const notices = denominatorNotices(read, base, named.length, size);
  return {
    title: base,
    question: null,
    notices,
    rows,
    references: [],
    comparisons: [],
    prices: null,
    provenance: null,
  };
}

function failuresLeftOut(outcomes: readonly ImportedOutcome[], tasks: string[], repeats: number): ImportedOutcome[] {
  const given = new Set(outcomes.map(slotKey));
  return slotsOf(tasks, repeats)
    .filter((slot) => !given.has(slotKey(slot)))
    .map((slot) => ({ ...unresolved(slot.task), ...slot }));
}

/** Where some failed tasks have no name, a rate by repository would be too high, so no trial is given one. */
function asTrial({ task, repeat, resolved, cost, steps }: ImportedOutcome, allNamed: boolean): FinishedTrial {
  const measures = steps === undefined ? null : { steps };
  return trialOf({ task, repeat, resolved, cost, measures, ...(!allNamed && { repo: null }) });
}

function denominatorNotices({ omits }: Outcomes, file: string, named: number, size: number | undefined): string[] {
  const option = "Say how many tasks were run with --tasks, such as --tasks 500 for Verified.";
  if (size !== undefined) {
    return [
      `The rate is over ${counted(size, "task")}, of which ${file} names ${named}. What it leaves out counts as unresolved.`,
    ];
  }
  if (omits?.which === "failed") {
    return [`NO RATE: ${file} does not list the tasks that failed, or say how many there were. ${option}`];
  }
  if (!omits) return [];
  return [
    `The rate is over the ${counted(named, "task")} in ${file}. The harness writes no log for an empty patch, so it may be too high. ${option}`,
  ];
}
