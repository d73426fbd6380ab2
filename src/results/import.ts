import { type Entry, latest } from "../plan/entry.ts";
import type { ImportedArm } from "../plan/plan.ts";
import { type GivenSetup, givenSetup } from "../plan/setup.ts";
import { hashValue } from "../protocol/hash.ts";
import type { Task } from "../protocol/task.ts";
import type { SetupId } from "./folders.ts";
import type { ImportedOutcome } from "./import-outcomes.ts";
import type { Result } from "./result.ts";

/** An imported arm stays under the plan that first recorded it, whatever is amended later. */
export function importSetup(ledger: readonly Entry[], arm: ImportedArm): GivenSetup {
  const records = ({ plan }: Entry) => plan.imports.some((one) => hashValue(one) === hashValue(arm));
  return givenSetup((ledger.find(records) ?? latest(ledger)).plan, arm.kind, arm.sha256);
}

export function importedResult(id: SetupId, outcome: ImportedOutcome, { repo, difficulty }: Task): Result {
  const { task, repeat, resolved, cost } = outcome;
  const verdict = { resolved, outcome: resolved ? ("resolved" as const) : ("unresolved" as const), flags: [] };
  return {
    version: 1,
    ...id,
    task,
    repeat,
    repo,
    difficulty,
    exit_reason: null,
    ...verdict,
    cost,
    code: null,
    measures: null,
  };
}
