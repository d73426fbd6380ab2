import { SetAside } from "../../src/formats/evidence.ts";
import { type EventOf, eventsOf } from "../../src/formats/journal.ts";
import type { Caller } from "./sender.ts";

// Failed calls are not the model's fault, so they count against no limit that is scored. But they may be billed, so a
// trial is set aside once its failed calls in this run may have cost `cost_per_task`.

type Failed = EventOf<"call_failed">;

/** What the trial's failed calls may have cost in this run, where that has reached `cost_per_task`. */
export async function lossesAtLimit(caller: Caller): Promise<number | undefined> {
  const limit = caller.config.limits.cost_per_task ?? Infinity;
  const failures = eventsOf(caller.journal.events, "call_failed").filter(({ overflow }) => !overflow);
  if (lossesOf(failures) < limit) return undefined;
  const { since } = await caller.evidence();
  const dollars = lossesOf(failures.filter(({ at }) => at >= since));
  return dollars < limit ? undefined : dollars;
}

export async function checkLosses(caller: Caller): Promise<void> {
  const dollars = await lossesAtLimit(caller);
  if (dollars === undefined) return;
  const last = eventsOf(caller.journal.events, "call_failed").at(-1)?.message;
  throw new SetAside(
    `Calls that failed may have been billed $${dollars.toFixed(2)}, which reaches limits.cost_per_task, so no more ` +
      `are sent in this run. Check the server and any gateway before it.\n${last}`,
  );
}

function lossesOf(failures: Failed[]): number {
  const lossOf = ({ cost, possibly_billed, reserved = 0 }: Failed) => cost ?? (possibly_billed ? reserved : 0);
  return failures.reduce((sum, failed) => sum + lossOf(failed), 0);
}
