import { existsSync, readdirSync } from "node:fs";
import { dirname } from "node:path";
import { Refusal } from "../formats/errors.ts";
import { Experiment } from "../formats/experiment.ts";
import type { LedgerEntry } from "../formats/ledger-entry.ts";
import { type Plan, tasksOf } from "../formats/plan.ts";
import { everIn } from "./draft-sample.ts";
import { readEntries } from "./ledger.ts";
import { readTried } from "./tried.ts";

/** The formal tasks that the project's other experiments have already run. That is allowed, and is put on record. */
export function seenElsewhere(
  experiment: Experiment,
  plan: Plan,
): Pick<LedgerEntry, "tuned_elsewhere" | "run_elsewhere"> {
  const others = otherExperiments(experiment);
  const overlaps = (how: "tuned" | "formal") =>
    others.flatMap((other) => {
      const seen = new Set(other[how]);
      const tasks = plan.sample.formal.filter((task) => seen.has(task));
      return tasks.length > 0 ? { experiment: other.name, tasks } : [];
    });
  return { tuned_elsewhere: overlaps("tuned"), run_elsewhere: overlaps("formal") };
}

/** The project's other experiments, with the tasks that each has tuned on or tried, and those that it has run formally. */
function otherExperiments({ root, name: own, ledgerFolder }: Experiment) {
  const folder = dirname(ledgerFolder);
  const entries = existsSync(folder) ? readdirSync(folder, { withFileTypes: true }) : [];
  const names = entries.filter((entry) => entry.isDirectory() && entry.name !== own).map(({ name }) => name);
  return names.sort().flatMap((name) => {
    try {
      const other = new Experiment(root, name);
      const ledger = readEntries(other);
      const formal = ledger.flatMap(({ kind, plan }) => (kind === "start" ? tasksOf(plan, "formal") : []));
      return { name, tuned: [...everIn(ledger, "tuning"), ...readTried(other)], formal };
    } catch (error) {
      // Another experiment's damaged ledger is for its own `verify` to report.
      if (error instanceof Refusal) return [];
      throw error;
    }
  });
}
