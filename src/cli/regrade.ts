import { regrade } from "../api/regrade.ts";
import type { RunOptions } from "../controller/controller.ts";
import type { Split } from "../formats/plan.ts";
import { AMENDMENT_CLASSES } from "../ledger/history.ts";
import { titleOf } from "../results/planned-trials.ts";
import { counted, words } from "../text/figures.ts";
import { printRecord } from "./output.ts";
import { withProgress } from "./progress-line.ts";

interface Flags extends RunOptions {
  reason: string;
  split?: Split;
  arm?: string[];
  task?: string[];
}

export default async function (name: string, { arm: arms, task: tasks, ...options }: Flags): Promise<void> {
  const regraded = await withProgress((watching) => regrade(name, { ...options, arms, tasks, ...watching }));
  const { number, amendment, verdicts, split } = regraded;
  const changed = verdicts.filter(({ before, after }) => before !== after);
  const chosen = counted(new Set(verdicts.map(({ task }) => task)).size, "task");
  printRecord(regraded, [
    `Recorded amendment ${number}, ${AMENDMENT_CLASSES[amendment.class]}: a regrade of ${chosen} of the ${split} split.`,
    `Verdicts that changed: ${changed.length} of ${verdicts.length}. The old ones are kept.`,
    ...changed.map((trial) => `  ${titleOf(trial)}: ${words(trial.before)} -> ${words(trial.after)}`),
  ]);
}
