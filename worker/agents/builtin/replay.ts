import type { TrialConfig } from "../../../src/formats/config.ts";
import { eventsOf, type JournalEvent } from "../../../src/formats/journal.ts";
import { Context } from "./context.ts";
import { loadKit } from "./kit.ts";
import { LoopState } from "./loop-state.ts";

/**
 * Adds the `shown` and `malformed` events that a version 1 journal lacks, by running it through today's loop state.
 * A journal with a restart or a strategy from a file is newer, and has them.
 */
export async function withWhatWasShown(config: TrialConfig, events: readonly JournalEvent[]): Promise<JournalEvent[]> {
  const [start] = eventsOf(events, "start");
  if (!start || eventsOf(events, "restart").length > 0 || config.context.source !== undefined) return [...events];
  const state = new LoopState(new Context(await loadKit(config, ""), start));
  return events.flatMap((event) => {
    // Those that a newer worker added on a resume are made again, in their place.
    if (event.type === "shown" || event.type === "malformed") return [];
    state.observe(event);
    return [event, ...state.takeNotes().map((note) => ({ ...note, at: event.at }))];
  });
}
