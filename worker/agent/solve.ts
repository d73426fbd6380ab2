import { type EventOf, type ExitReason, eventsOf } from "../../src/protocol/events.ts";
import { Context } from "../context/context.ts";
import { nextMove } from "../context/driver.ts";
import { counterFor } from "../context/meter.ts";
import { STRATEGIES } from "../context/strategies.ts";
import { discoverWindow } from "../model/discovery.ts";
import { Model } from "../model/model.ts";
import { hist } from "./hist.ts";
import { Progress } from "./progress.ts";
import { prompt } from "./prompts.ts";
import type { Order } from "./tools.ts";
import type { Trial } from "./trial.ts";
import { killedTwice, Workspace } from "./workspace.ts";

/** Runs or resumes a trial until its journal has an `exit`. */
export async function solve(trial: Trial): Promise<void> {
  const { journal, signal } = trial;
  if (eventsOf(journal.events, "exit").length > 0) return;
  try {
    if (!killedTwice(journal.events)) return await work(trial);
  } catch (error) {
    signal.throwIfAborted();
    if (!killedTwice(journal.events)) throw error;
  }
  await using workspace = new Workspace(trial);
  await journal.append({ type: "exit", reason: "container_killed", ...(await workspace.patch(undefined)) });
}

async function work(trial: Trial): Promise<void> {
  const { journal, config } = trial;
  const model = new Model(trial);
  await using workspace = new Workspace(trial);
  // Only a trial's first call overlaps the container's start, so one that cannot start costs no more than that.
  if (eventsOf(journal.events, "call").length > 0) await workspace.idle();
  const context = new Context(config, await start(trial), await counterFor(config.context.strategy));
  const progress = new Progress(config, context);
  const reason = await loop(trial, progress, model, workspace);
  const [order] = progress.orders;
  const paths = order?.tool === "submit" && order.input.paths?.length ? order.input.paths : undefined;
  await journal.append({ type: "exit", reason, ...(await workspace.patch(paths)) });
}

async function loop(trial: Trial, progress: Progress, model: Model, workspace: Workspace): Promise<ExitReason> {
  const { journal } = trial;
  for (;;) {
    progress.read(journal.events);
    const ending = progress.ending();
    if (ending) return ending;
    const [order] = progress.orders;
    if (order) {
      await act(order, trial, progress, workspace);
      continue;
    }
    if (progress.context.full) {
      // A compaction depends on which files have changed. An ordinary call does not, and overlaps the search.
      await workspace.idle();
      progress.read(journal.events);
    }
    const move = nextMove(progress.context);
    if ("exit" in move) return move.exit;
    if ("record" in move) await journal.append(move.record);
    else await model.ask(move.ask, () => workspace.check());
  }
}

async function act(order: Order, { journal }: Trial, { actions }: Progress, workspace: Workspace): Promise<void> {
  const id = actions.length + 1;
  if (order.tool === "bash") await workspace.run(id, order.id, order.input.command);
  if (order.tool !== "hist") return;
  await workspace.idle();
  const result = { output: hist(order.input, actions), exit_code: null, timed_out: false, ms: 0 };
  await journal.append({ type: "action", id, tool_call: order.id, tool: "hist", command: null, ...result });
}

/** The journal's own prompts and window hold for the whole trial, whichever worker goes on with it. */
async function start(trial: Trial): Promise<Omit<EventOf<"start">, "at">> {
  const { journal, config, image, problem } = trial;
  const [started] = eventsOf(journal.events, "start");
  if (started) return started;
  const { strategy, limit } = config.context;
  const discovers = strategy !== "none" && limit === null;
  const window = discovers ? await trial.window(() => discoverWindow(config.model)) : null;
  const common = prompt("system", { seconds: config.limits.command_seconds });
  const system = [common, STRATEGIES[strategy].instructions, config.instructions].filter(Boolean).join("\n\n");
  const task = prompt("task", { problem: problem.problem_statement });
  const event = { type: "start" as const, image, window, system, task };
  await journal.append(event);
  return event;
}
