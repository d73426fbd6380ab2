import { z } from "zod";
import type { JournalEvent } from "../../../../src/formats/journal.ts";
import { type State, StateUpdate } from "../../../../src/formats/state.ts";
import { prompt } from "../../../prompts/prompts.ts";
import { clipCharacters } from "./clip.ts";
import { faultOf, writeHandoff } from "./handoff.ts";
import type { Compactor, Question, Round, Strategy, Summary } from "./strategy.ts";
import { Evidence, staleIds } from "./structured-evidence.ts";
import { applyUpdate, EMPTY_STATE } from "./structured-update.ts";

const STATE_TOKENS = 3000;
const UPDATE_TRIES = 2;

const { $schema: _, ...jsonSchema } = z.toJSONSchema(StateUpdate, {
  // Strict schemas have `anyOf` and no `oneOf`.
  override: ({ jsonSchema: node }) => {
    if (!node.oneOf) return;
    node.anyOf = node.oneOf;
    delete node.oneOf;
  },
});
const SCHEMA = { name: "state_patch", schema: jsonSchema };

/** The model patches a versioned state, whose entries go stale when their files change. */
export const structured: Strategy = {
  instructions: prompt("structured"),
  tools: ["hist"],
  show: (action, cap) => `[action ${action.id}]\n${clipCharacters(action.output, cap)}`,
  start: () => new StateKeeper(),
};

class StateKeeper implements Compactor {
  readonly #evidence = new Evidence();
  #state = EMPTY_STATE;
  #rebuilding = false;

  observe(event: JournalEvent): void {
    this.#evidence.observe(event);
    if (event.type !== "compaction") return;
    this.#state = event.state ?? this.#state;
    this.#rebuilding = !event.state;
  }

  compact({ replies, room, count }: Round): Question | Summary | "failed" {
    const marked = this.#evidence.markStale(this.#state);
    const stale = staleIds(marked).filter((id) => !staleIds(this.#state).includes(id));
    const base = this.#rebuilding ? { ...marked, facts: [], changes: [], checks: [], pointers: [] } : marked;
    const cap = Math.min(STATE_TOKENS, room);
    const size = (state: State) => count(JSON.stringify(state));
    const rejections: string[] = [];
    for (const reply of replies.slice(0, UPDATE_TRIES)) {
      const fault = faultOf(reply);
      const state = fault ? [fault] : applyUpdate(base, reply.text, { evidence: this.#evidence, cap, size });
      if (!Array.isArray(state)) return this.#accept(state, marked, { stale, rejections });
      rejections.push(state.join("\n"));
    }
    if (replies.length < UPDATE_TRIES) return this.#question(base, cap, stale, rejections[0]);
    const next = writeHandoff({ replies: replies.slice(UPDATE_TRIES), overflows: 0, room, count });
    if (next === "failed" || "prompt" in next) return next;
    return { ...next, fallback: true, rejections: [...rejections, ...(next.rejections ?? [])] };
  }

  #accept(state: State, before: State, record: { stale: string[]; rejections: string[] }): Summary {
    const facts = state.facts.filter(({ status }) => status !== "stale" && status !== "superseded");
    const fresh = [...facts, ...state.checks.filter((check) => !check.stale)].map(({ id }) => id);
    const revived = staleIds(before).filter((id) => fresh.includes(id));
    return { method: this.#rebuilding ? "rebuild" : "patch", text: JSON.stringify(state), state, revived, ...record };
  }

  #question(base: State, tokens: number, stale: string[], errors: string | undefined): Question {
    const { version } = base;
    const situation = this.#rebuilding
      ? prompt("rebuild-situation")
      : prompt("patch-situation", { version, stale: stale.join(", ") || "none" });
    const details = [errors && prompt("retry", { errors }), this.#rebuilding && JSON.stringify(base)];
    const detail = details.filter(Boolean).join("\n\n");
    return { prompt: prompt("patch", { version, tokens, situation }), detail, schema: SCHEMA };
  }
}
