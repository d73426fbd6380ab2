import { z } from "zod";

const texts = z.array(z.string());
/** The ids of shell actions. The newest of them dates the entry. */
const evidence = z.array(z.int());

export const Fact = z.object({
  id: z.string(),
  text: z.string(),
  status: z.enum(["observed", "verified", "assumed", "stale", "superseded"]),
  evidence,
  files: texts,
});
export type Fact = z.infer<typeof Fact>;

export const StateCheck = z.object({
  id: z.string(),
  /** Copied from the newest action that is cited. */
  command: z.string(),
  result: z.string(),
  evidence,
  /** None means the whole repository. */
  files: texts,
  stale: z.boolean(),
});
export type StateCheck = z.infer<typeof StateCheck>;

/** What the `structured` strategy keeps in place of the history. The task itself stays in the context. */
export const State = z.object({
  /** Counts accepted updates. */
  version: z.int(),
  /** The newest action whose file changes are accounted for. */
  as_of: z.int(),
  goal: z.object({ conditions: texts }),
  constraints: z.array(z.object({ text: z.string(), reason: z.string() })),
  facts: z.array(Fact),
  changes: z.array(z.object({ path: z.string(), summary: z.string(), verified: z.boolean() })),
  checks: z.array(StateCheck),
  dead_ends: z.array(z.object({ id: z.string(), text: z.string(), files: texts, files_changed: z.boolean() })),
  plan: texts,
  next_action: z.string(),
  /** Each is `action 12`, `path` or `path::symbol`. */
  pointers: texts,
});
export type State = z.infer<typeof State>;

const id = z.string();
const text = z.string();
const claim = { evidence: z.array(z.number()), files: texts };
const CLAIMED = ["observed", "verified", "assumed"] as const;

function operation<Name extends string, Shape extends z.ZodRawShape>(name: Name, shape: Shape) {
  return z.strictObject({ op: z.literal(name), ...shape });
}

/** One part of the update that the model sends at a compaction. This is only its shape; the strategy checks its sense. */
export const Operation = z.discriminatedUnion("op", [
  operation("add_condition", { text }),
  operation("add_constraint", { text, reason: text }),
  operation("add_fact", { text, status: z.enum(CLAIMED), ...claim }),
  operation("update_fact", { id, status: z.enum([...CLAIMED, "superseded"]), ...claim }),
  operation("set_change", { path: text, summary: text, verified: z.boolean() }),
  operation("add_check", { result: text, ...claim }),
  operation("update_check", { id, result: text, ...claim }),
  operation("add_dead_end", { text, files: texts }),
  operation("merge_dead_ends", { ids: texts, text }),
  operation("set_plan", { plan: texts, next_action: text }),
  operation("set_pointers", { pointers: texts }),
  operation("remove", { id }),
]);
export type Operation = z.infer<typeof Operation>;
