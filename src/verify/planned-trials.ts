import {
  agentConfigFile,
  type ConfigFile,
  configHash,
  rerunConfigFile,
  suppliedConfigFile,
} from "../formats/config-file.ts";
import { eventsOf, type JournalEvent } from "../formats/journal.ts";
import { type LedgerEntry, latest } from "../formats/ledger-entry.ts";
import { type Plan, tasksOf } from "../formats/plan.ts";
import type { Result, TrialId } from "../formats/result.ts";
import type { Task } from "../formats/task.ts";
import { everIn } from "../ledger/draft.ts";
import { trialPath } from "../results/folders.ts";

/** A formal trial that some plan called for. `after` is the trial whose overflow it needs, if it is a rerun. */
interface Planned {
  /** The first ledger entry that called for it. */
  since: number;
  after?: string;
}

/** What the ledger's stored plans allow, whatever today's defaults are. */
export class AllowedTrials {
  readonly #ledger: readonly LedgerEntry[];
  readonly #formal = new Map<string, Planned[]>();
  readonly #ever: Record<TrialId["split"], Set<string>>;

  constructor(ledger: readonly LedgerEntry[]) {
    this.#ledger = ledger;
    const [formal, tuning] = [everIn(ledger, "formal"), everIn(ledger, "tuning")];
    this.#ever = { formal: new Set(formal), tuning: new Set(tuning), controls: new Set([...formal, ...tuning]) };
    for (const [since, { kind, plan }] of ledger.entries()) {
      if (kind !== "start") continue;
      for (const { path, after } of formalTrials(plan)) {
        this.#formal.set(path, [...(this.#formal.get(path) ?? []), { since, after }]);
      }
    }
  }

  /** Why the ledger up to the entry `head` does not allow this result, if it does not. */
  problem(
    result: Result,
    configFile: ConfigFile,
    head: number,
    overflowed: (path: string) => boolean,
  ): string | undefined {
    if (!this.#ever[result.split].has(result.task)) return `is of a task that was never in the ${result.split} split`;
    const known = this.#ledger.slice(0, head + 1);
    if (!known.some(({ plan }) => plan.dataset.records === configFile.dataset)) return "ran on an unregistered dataset";
    const isControl = configFile.source === "gold" || configFile.source === "noop";
    if (isControl !== (result.split === "controls")) return `cannot be in the ${result.split} split`;
    if (result.split !== "formal") return undefined;
    if (configFile.source !== "agent") {
      return known.some(({ plan }) => importsIt(plan, result)) ? undefined : "was never imported";
    }
    const planned = this.#formal.get(trialPath(result))?.filter(({ since }) => since <= head) ?? [];
    if (planned.length === 0) return "is in no plan under which the formal run had started";
    if (!planned.some(({ after }) => !after || overflowed(after))) return "reruns a trial that did not overflow";
    const frozenCode = known.some(({ kind, plan }) => kind === "start" && plan.fingerprint.code === result.code);
    return frozenCode ? undefined : `ran under the code ${result.code}, which no frozen plan names`;
  }
}

/** Every first trial that a plan calls for in the formal split, and every rerun that an overflow would call for. */
export function formalTrials(plan: Plan): { path: string; after?: string }[] {
  const tasks = tasksOf(plan, "formal");
  const repeats = Array.from({ length: plan.repeats }, (_, index) => index + 1);
  return plan.arms.flatMap((arm) => {
    const rerun = rerunConfigFile(plan, "formal", arm);
    const [first, second] = [configHash(agentConfigFile(plan, "formal", arm.config)), rerun && configHash(rerun)];
    return tasks.flatMap((task) =>
      repeats.flatMap((repeat) => {
        const under = (config: string) => trialPath({ split: "formal", arm: arm.name, config, task, repeat });
        return [{ path: under(first) }, ...(second ? [{ path: under(second), after: under(first) }] : [])];
      }),
    );
  });
}

/** The checks that need the dataset's row. `known` is the ledger as it was when the trial finished. */
export function taskProblem(task: Task, result: Result, events: JournalEvent[], known: readonly LedgerEntry[]) {
  if (task.repo !== result.repo || task.difficulty !== result.difficulty) {
    return "gives another repository or difficulty than the dataset";
  }
  if (result.split !== "formal" || !latest(known).plan.pins.images[task.image]) return undefined;
  // A trial may have begun before an amendment repinned its image.
  const pins = new Set(known.map(({ plan }) => plan.pins.images[task.image]));
  const images = [...eventsOf(events, "start"), ...eventsOf(events, "verdict")].map(({ image }) => image);
  const other = images.find((image) => image !== null && !pins.has(image));
  return other ? `ran in the image ${other}, which the ledger does not pin` : undefined;
}

function importsIt(plan: Plan, { split, arm, config }: TrialId): boolean {
  const imported = plan.imports.find((known) => known.name === arm && known.split === split);
  return imported !== undefined && configHash(suppliedConfigFile(plan, imported.kind, imported.sha256)) === config;
}
