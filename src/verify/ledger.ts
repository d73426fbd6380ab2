import type { Draw } from "../formats/draw.ts";
import { Refusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import { hashText, hashValue } from "../formats/hash.ts";
import { readStoredJson } from "../formats/jsonl.ts";
import { type Entry, isFrozen, type LedgerEntry, latest } from "../formats/ledger-entry.ts";
import { difference } from "../ledger/difference.ts";
import { sampleOf } from "../ledger/draft-sample.ts";
import { planFile, readDocument } from "../ledger/ledger.ts";

/** The fields of the plan that an entry of each kind may change. */
const MAY_CHANGE: Record<Entry["kind"], (field: string, frozen: boolean) => boolean> = {
  register: () => false,
  controls: (field, frozen) => !frozen && field.startsWith("exclusions."),
  pin: (field) => field.startsWith("pins."),
  import: (field) => field.startsWith("imports."),
  freeze: (field, frozen) => !frozen && !/^(dataset|sample)\./.test(field),
  amend: () => true,
  start: () => false,
  look: () => false,
  stop: () => false,
};

/** What is wrong with a ledger whose chain holds. */
export function* ledgerProblems(experiment: Experiment, ledger: readonly LedgerEntry[]): Generator<string> {
  for (const [index, entry] of ledger.entries()) {
    const problem = entryProblem(entry, ledger.slice(0, index));
    if (problem) yield `${planFile(experiment, "ledger.jsonl")}:${index + 1} ${problem}`;
  }
  const { plan, document, hash } = latest(ledger);
  const { body, head } = readDocument(experiment);
  if (head !== hash || hashText(body) !== document) {
    yield `${planFile(experiment, "plan.md")} is missing, or is not as the ledger's last entry left it`;
  }
  const file = planFile(experiment, "sample.json");
  const sample = readStoredJson(file);
  if (!sample || hashValue(sample) !== hashValue({ version: 1, ...plan.sample })) {
    yield `${file} is missing, or is not the ledger's sample`;
  }
}

function entryProblem({ kind, plan, draw, controls }: Entry, earlier: readonly Entry[]): string | undefined {
  if (draw && !givesSample(draw, earlier, plan.sample)) return "has a sample that its seed does not give";
  if (draw && draw.strata.flatMap(([, ids]) => ids).length !== plan.dataset.tasks) {
    return "draws from other tasks than its dataset's";
  }
  if (earlier.length === 0) return undefined;
  const frozen = isFrozen(earlier);
  if (kind === "register" || (kind === "freeze" && frozen) || (kind === "start" && !frozen)) {
    return `is a ${kind} entry out of its turn`;
  }
  const unrecorded = difference(latest(earlier).plan, plan).find(({ field, before, after }) => {
    const redrawn = /^(dataset|sample)\./.test(field) && !draw;
    const repinned = field.startsWith("pins.") && before !== null && kind !== "amend";
    const failed = controls?.exclusions.some(({ task }) => field === `exclusions.${task}`);
    const unfounded = kind === "controls" && after !== null && !failed;
    return redrawn || repinned || unfounded || !MAY_CHANGE[kind](field, frozen);
  });
  return unrecorded && `changes ${unrecorded.field}, which this ${kind} entry cannot`;
}

function givesSample(draw: Draw, earlier: readonly Entry[], sample: Entry["plan"]["sample"]): boolean {
  try {
    return hashValue(sampleOf(draw, earlier)) === hashValue(sample);
  } catch (error) {
    if (error instanceof Refusal) return false;
    throw error;
  }
}
