import {
  agentConfigFile,
  type ConfigFile,
  configHash,
  rerunConfigFile,
  runHash,
  suppliedConfigFile,
} from "../formats/config-file.ts";
import { eventsOf, type JournalEvent } from "../formats/journal.ts";
import { type LedgerEntry, latest } from "../formats/ledger-entry.ts";
import { type Plan, type Split, tasksOf } from "../formats/plan.ts";
import type { Result } from "../formats/result.ts";
import type { Task } from "../formats/task.ts";
import type { TrialId } from "../formats/trial-id.ts";
import { everIn } from "../ledger/draft-sample.ts";
import { folderOf } from "../ledger/renames.ts";

/** A configuration under which some started plan called for formal trials. */
interface Allowed {
  /** The position of the ledger entry that called for it. */
  since: number;
  tasks: Set<string>;
  repeats: number;
  /** Where it is a rerun's: the `runHash` of the run whose overflow it needs. */
  after?: string;
}

/** Whether the run with this `runHash` overflowed, in a result's arm, task and repeat. */
type Overflowed = (result: Result, run: string) => boolean;

/** What the ledger's stored plans allow, whatever today's defaults are. */
export class AllowedTrials {
  readonly #ledger: readonly LedgerEntry[];
  /** By folder and configuration hash. */
  readonly #formal = new Map<string, Allowed[]>();
  readonly #ever: Record<Split | "controls", Set<string>>;

  constructor(ledger: readonly LedgerEntry[]) {
    this.#ledger = ledger;
    const [formal, tuning] = [everIn(ledger, "formal"), everIn(ledger, "tuning")];
    this.#ever = { formal: new Set(formal), tuning: new Set(tuning), controls: new Set([...formal, ...tuning]) };
    for (const [since, { kind, plan }] of ledger.entries()) if (kind === "start") this.#allow(plan, since);
  }

  /** Why the ledger up to the entry `head` does not allow this result, if it does not. */
  problem(result: Result, configFile: ConfigFile, head: number, overflowed: Overflowed): string | undefined {
    if (result.split === "try") return this.#ever.formal.has(result.task) ? "tries a formal task" : undefined;
    if (!this.#ever[result.split].has(result.task)) return `is of a task that was never in the ${result.split} split`;
    const known = this.#ledger.slice(0, head + 1);
    if (!known.some(({ plan }) => plan.dataset.records === configFile.dataset)) return "ran on an unregistered dataset";
    const isControl = configFile.source === "gold" || configFile.source === "noop";
    if (isControl !== (result.split === "controls")) return `cannot be in the ${result.split} split`;
    const regrade = latest(known).plan.regrades?.[(configFile.regrade ?? 0) - 1];
    const covered =
      regrade?.split === result.split &&
      regrade.tasks.includes(result.task) &&
      regrade.runs.includes(`${result.arm}/${runHash(configFile)}`);
    if (configFile.regrade !== undefined && !(covered && result.run)) return "is not a regrade that the ledger records";
    if (result.split !== "formal") return undefined;
    if (configFile.source !== "agent") {
      return covered || known.some(({ plan }) => importsIt(plan, result)) ? undefined : "was never imported";
    }
    const key = `${result.arm}/${configHash({ ...configFile, regrade: undefined })}`;
    const allowed = (this.#formal.get(key) ?? []).filter(
      ({ since, tasks, repeats }) => since <= head && tasks.has(result.task) && result.repeat <= repeats,
    );
    if (allowed.length === 0) return "is in no plan under which the formal run had started";
    if (!allowed.some(({ after }) => !after || overflowed(result, after)))
      return "reruns a trial that did not overflow";
    const unplanned = [result.code, ...(result.earlier_code ?? [])].find(
      (code) => !known.some(({ kind, plan }) => kind === "start" && plan.fingerprint.code === code),
    );
    return unplanned === undefined ? undefined : `ran under the code ${unplanned}, which no frozen plan names`;
  }

  #allow(plan: Plan, since: number): void {
    const tasks = new Set(tasksOf(plan, "formal"));
    for (const arm of plan.arms) {
      const [first, rerun] = [agentConfigFile(plan, "formal", arm.config), rerunConfigFile(plan, "formal", arm)];
      for (const configFile of rerun ? [first, rerun] : [first]) {
        const key = `${folderOf(arm)}/${configHash(configFile)}`;
        const after = configFile === rerun ? runHash(first) : undefined;
        this.#formal.set(key, [...(this.#formal.get(key) ?? []), { since, tasks, repeats: plan.repeats, after }]);
      }
    }
  }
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
