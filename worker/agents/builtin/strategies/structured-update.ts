import { z } from "zod";
import { messageOf } from "../../../../src/formats/errors.ts";
import { Operation, type State } from "../../../../src/formats/state.ts";
import { StateEditor } from "./structured-editor.ts";
import type { Evidence } from "./structured-evidence.ts";

const MOST_CHARACTERS = 100_000;
const MOST_OPERATIONS = 200;

const Envelope = z.object({ base_version: z.number(), operations: z.array(z.unknown()).max(MOST_OPERATIONS) });

export const EMPTY_STATE: State = {
  version: 0,
  as_of: 0,
  goal: { conditions: [] },
  constraints: [],
  facts: [],
  changes: [],
  checks: [],
  dead_ends: [],
  plan: [],
  next_action: "",
  pointers: [],
};

interface Rules {
  evidence: Evidence;
  /** The most tokens that a state may take, by `size`. */
  cap: number;
  size(state: State): number;
}

/** The state's next version, or every error of the update. `base` must be marked up to the last action. */
export function applyUpdate(base: State, text: string, { evidence, cap, size }: Rules): State | string[] {
  const update = parse(text);
  if (Array.isArray(update)) return update;
  const errors = update.base_version === base.version ? [] : [`base_version must be ${base.version}.`];
  const editor = new StateEditor(base, evidence);
  for (const [index, written] of update.operations.entries()) {
    const { data, error } = Operation.safeParse(written);
    const faults = data ? editor.apply(data) : describe(error);
    const name = data ? ` (${"id" in data ? `${data.op} ${data.id}` : data.op})` : "";
    errors.push(...faults.map((fault) => `Operation ${index + 1}${name}: ${fault}`));
  }
  const state = evidence.markStale({ ...editor.state, version: base.version + 1 });
  if (state.goal.conditions.length === 0) errors.push("The goal needs a completion condition: use add_condition.");
  if (state.plan.length === 0) errors.push("The state needs a plan and a next action: use set_plan.");
  const tokens = size(state);
  if (tokens > cap) errors.push(`The state would take ${tokens} tokens, and may take ${cap}.`);
  if (editor.unmerged && size({ ...state, dead_ends: editor.unmerged }) <= cap) {
    errors.push("The state fits without merge_dead_ends, so leave the dead ends as they are.");
  }
  return errors.length > 0 ? errors : state;
}

/** Models often wrap their JSON in a code fence or a sentence. */
function parse(text: string): z.infer<typeof Envelope> | string[] {
  if (text.length > MOST_CHARACTERS) return [`A patch may have at most ${MOST_CHARACTERS} characters.`];
  try {
    const { data, error } = Envelope.safeParse(JSON.parse(text.slice(text.indexOf("{"), text.lastIndexOf("}") + 1)));
    return data ?? describe(error);
  } catch (error) {
    return [`The reply is not JSON: ${messageOf(error).replace(/\p{Surrogate}/gu, "")}`];
  }
}

function describe(error: z.ZodError): string[] {
  return error.issues.map(({ path, message }) => [...path, message].join(": "));
}
