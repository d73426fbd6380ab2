import { Pause } from "../../src/formats/errors.ts";
import { SetAside } from "../../src/formats/evidence.ts";
import type { Caller } from "./caller.ts";

/** So many tasks in doubt, with nothing that speaks for the server, pause the run. */
const MOST_DOUBTED = 3;

/**
 * For a failure that may be this trial's or everyone's. The trial steps aside, so that the arm's other trials can show
 * which. Trials that stepped aside in earlier runs are not counted, so each run gets further than the last.
 */
export async function doubt(caller: Caller, message: string): Promise<never> {
  const { journal, problem } = caller;
  const arm = await caller.evidence();
  await journal.append({ type: "doubt", message });
  const isNew = journal.events.every(({ type, at }) => type !== "doubt" || at >= arm.since);
  const tasks = new Set([...arm.doubted, problem.instance_id]);
  throw isNew && tasks.size >= MOST_DOUBTED ? new Pause(message) : new SetAside(message);
}
