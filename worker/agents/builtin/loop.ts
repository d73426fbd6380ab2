import { type EventOf, type ExitReason, eventsOf, sinceRestart } from "../../../src/formats/journal.ts";
import { accessTo } from "../../model/access.ts";
import { discoverWindow } from "../../model/discovery.ts";
import { checkToolCalls, dropUnreadReplies } from "../../model/unread-calls.ts";
import { inWorkspace } from "../../trial/resume.ts";
import type { Trial } from "../../trial/trial.ts";
import type { Workspace } from "../../trial/workspace.ts";
import { Context } from "./context.ts";
import { nextMove } from "./driver.ts";
import { hist } from "./hist.ts";
import { type Kit, loadKit, openingOf } from "./kit.ts";
import { LoopState } from "./loop-state.ts";
import { MeteredModel } from "./model.ts";
import { compacts } from "./strategies/strategies.ts";
import type { ToolUse } from "./tools.ts";

// The built-in agent. `loop` below only writes to the journal, and `LoopState` is made only from it, so a resumed
// trial needs no path of its own. context.ts holds what the model sees, driver.ts keeps that within the limit,
// strategies/ decide what to leave out, and tools.ts reads the model's tool calls.

/** Runs or resumes a trial until its journal has an `exit`. */
export async function runLoop(trial: Trial): Promise<void> {
  if (eventsOf(trial.journal.events, "exit").length > 0) return;
  // A missing key pauses the run before a container is started.
  accessTo(trial.config.model.provider);
  await dropUnreadReplies(trial);
  await inWorkspace(trial, runToExit);
}

async function runToExit(trial: Trial, workspace: Workspace): Promise<void> {
  const { journal, config, key } = trial;
  const model = new MeteredModel(trial);
  const kit = await loadKit(config, key);
  const state = new LoopState(new Context(kit, await start(trial, kit)));
  const reason = await loop(trial, state, model, workspace);
  await checkToolCalls(trial);
  const [toolUse] = state.toolUses;
  const paths = toolUse?.kind === "submit" ? toolUse.paths : undefined;
  await journal.append({ type: "exit", reason, ...(await workspace.patch(paths)) });
}

/** Runs the last reply's tool calls, fits the context, asks the model, and repeats until the trial ends. */
async function loop(trial: Trial, state: LoopState, model: MeteredModel, workspace: Workspace): Promise<ExitReason> {
  for (;;) {
    await catchUp(trial, state, workspace);
    const ending = state.ending();
    if (ending) return ending;

    const [toolUse] = state.toolUses;
    if (toolUse) {
      await act(toolUse, trial, state, workspace);
      continue;
    }

    const move = nextMove(state.context);
    if ("exit" in move) return move.exit;
    if ("record" in move) await trial.journal.append(move.record);
    else await model.ask(move.ask, () => workspace.check());
  }
}

/** Brings the state up to date with the journal, and journals what the model was shown. */
async function catchUp({ journal }: Trial, state: LoopState, workspace: Workspace): Promise<void> {
  state.read(sinceRestart(journal.events));
  for (const note of state.takeNotes()) await journal.append(note);
  if (state.toolUses.length > 0 || !state.context.full) return;
  // A compaction needs to know which files the last action changed. An ordinary call does not wait for that.
  await workspace.idle();
  state.read(sinceRestart(journal.events));
}

async function act(toolUse: ToolUse, { journal }: Trial, { actions }: LoopState, workspace: Workspace): Promise<void> {
  const id = actions.length + 1;
  if (toolUse.kind === "command") await workspace.run(id, toolUse.id, toolUse.command, toolUse.tool);
  if (toolUse.kind !== "hist") return;
  await workspace.idle();
  const result = { output: hist(toolUse.input, actions), exit_code: null, timed_out: false, ms: 0 };
  await journal.append({ type: "action", id, tool_call: toolUse.id, tool: "hist", command: null, ...result });
}

/** The journal's own prompts and window hold for the whole trial, whichever worker goes on with it. */
async function start(trial: Trial, kit: Kit): Promise<Omit<EventOf<"start">, "at">> {
  const { journal, config, image, problem } = trial;
  const [started] = eventsOf(sinceRestart(journal.events), "start");
  if (started) return started;
  const discovers = compacts(kit.strategy) && config.context.limit === null;
  const window = discovers ? await trial.window(() => discoverWindow(config.model)) : null;
  const event = { type: "start" as const, image, window, ...openingOf(kit, problem.problem_statement) };
  await journal.append(event);
  return event;
}
