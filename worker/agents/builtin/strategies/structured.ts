import type { State } from "../../../../src/formats/state.ts";
import { clipCharacters } from "./clip.ts";
import { writeHandoff } from "./handoff.ts";
import type { Question, Round, Strategy, Summary } from "./strategy.ts";
import { Evidence, staleIds } from "./structured-evidence.ts";
import { applyUpdate, EMPTY_STATE } from "./structured-update.ts";

const STATE_TOKENS = 3000;
const UPDATE_TRIES = 2;

/**
 * The model updates a versioned state, whose entries go stale when their files change.
 * The prompts and the journal call an update a "patch", as the study that this follows does.
 */
export const structured: Strategy<State> = {
  instructions: ({ prompt }) => prompt("structured"),
  tools: ["hist"],
  show: ({ action, text, cap }) => `[action ${action}]\n${clipCharacters(text, cap)}`,
  compact,
};

/** Asks for an update, asks once more with its errors, and then settles for a handoff note. */
function compact(round: Round<State>): Question | Summary<State> | "failed" {
  const { replies, room, count, prompt } = round;
  const { evidence, marked, stale, rebuilding } = situationOf(round);
  const base = rebuilding ? { ...marked, facts: [], changes: [], checks: [], pointers: [] } : marked;
  const cap = Math.min(STATE_TOKENS, room);
  const size = (state: State) => count(JSON.stringify(state));
  const rejections: string[] = [];
  for (const reply of replies.slice(0, UPDATE_TRIES)) {
    const state = reply.problem ? [reply.problem] : applyUpdate(base, reply.text, { evidence, cap, size });
    if (!Array.isArray(state)) {
      const notes = { method: rebuilding ? "rebuild" : "patch", stale, revived: revivedIds(marked, state), rejections };
      return { summary: JSON.stringify(state), memory: state, notes };
    }
    rejections.push(state.join("\n"));
  }
  if (replies.length >= UPDATE_TRIES) return fallBack(round, rejections);

  const { version } = base;
  const [errors] = rejections;
  const situation = rebuilding
    ? prompt("rebuild-situation")
    : prompt("patch-situation", { version, stale: stale.join(", ") || "none" });
  const detail = [errors && prompt("retry", { errors }), rebuilding && JSON.stringify(base)].filter(Boolean);
  return { ask: prompt("patch", { version, tokens: cap, situation }), detail: detail.join("\n\n") };
}

function situationOf({ actions, earlier }: Round<State>) {
  const states = earlier.flatMap(({ memory }) => memory ?? []);
  const evidence = new Evidence();
  for (const action of actions) evidence.addAction(action);
  for (const state of states) evidence.addState(state);
  const last = states.at(-1) ?? EMPTY_STATE;
  const marked = evidence.markStale(last);
  const stale = staleIds(marked).filter((id) => !staleIds(last).includes(id));
  // After a handoff note the model no longer sees the state, so it cannot send only what differs.
  const rebuilding = earlier.length > 0 && !earlier.at(-1)?.memory;
  return { evidence, marked, stale, rebuilding };
}

function fallBack({ replies, room, prompt }: Round<State>, rejected: string[]): Question | Summary<State> | "failed" {
  const next = writeHandoff({ replies: replies.slice(UPDATE_TRIES), overflows: 0, room, prompt });
  if (next === "failed" || "ask" in next) return next;
  const rejections = [...rejected, ...(next.notes?.rejections ?? [])];
  return { ...next, notes: { ...next.notes, fallback: true, rejections } };
}

function revivedIds(before: State, after: State): string[] {
  const facts = after.facts.filter(({ status }) => status !== "stale" && status !== "superseded");
  const fresh = [...facts, ...after.checks.filter((check) => !check.stale)].map(({ id }) => id);
  return staleIds(before).filter((id) => fresh.includes(id));
}
