import { type ModelRequest, type ScriptedReply, startModelServer } from "../../src/demo/model-server.ts";
import { playCommands } from "../../src/demo/model-server-script.ts";
import type { Task } from "../../src/formats/task.ts";
import { playForAnyAgent } from "../agents/script.ts";
import type { Lap } from "../frameworks/framework.ts";
import { harborBareLoop, harborTerminus, playForTerminus } from "../frameworks/harbor.ts";
import { CODEX_VERSION, inspectCodex, inspectOwnAgent, playForInspect } from "../frameworks/inspect.ts";
import type { Part } from "./part.ts";
import { AT_ONCE, commandsAskedFor, ourLap, requireRightVerdicts } from "./race.ts";

type Play = (request: ModelRequest, commands: string[]) => ScriptedReply;
type Framework = (tasks: Task[], modelUrl: string, atOnce: number) => Promise<Lap>;

export const inspect: Part = async ({ tasks }) => {
  const inspect_s = await theirSeconds(inspectOwnAgent, playForInspect, tasks);
  const ours_s = await ourSeconds(playCommands, tasks);
  return { ours_s, inspect_s, ratio: inspect_s / ours_s };
};

export const harbor: Part = async ({ tasks }) => {
  const harbor_s = await theirSeconds(harborTerminus, playForTerminus, tasks);
  const ours_s = await ourSeconds(playCommands, tasks);
  const bare_loop_s = await theirSeconds(harborBareLoop, playCommands, tasks);
  return { ours_s, harbor_s, ratio: harbor_s / ours_s, bare_loop_s, bare_loop_ratio: bare_loop_s / ours_s };
};

/** Codex, through our relay and through Inspect's bridge. Half of the tasks are enough, since the bridge is slow. */
export const outsideAgent: Part = async ({ tasks: all }) => {
  const tasks = all.slice(-4);
  const inspect_s = await theirSeconds(inspectCodex, playForAnyAgent, tasks);
  const arms = { codex: { agent: { name: "codex", version: CODEX_VERSION }, model: { api: "responses" } } };
  // A first run installs Codex, which happens once for each engine. Inspect is not timed on that either.
  await ourSeconds(playForAnyAgent, tasks.slice(0, 1), { arms });
  const ours_s = await ourSeconds(playForAnyAgent, tasks, { arms });
  return { ours_s, inspect_s, ratio: inspect_s / ours_s };
};

async function theirSeconds(framework: Framework, play: Play, tasks: Task[]): Promise<number> {
  await using model = await serve(play, tasks);
  const { seconds, verdicts } = await framework(tasks, model.url, AT_ONCE);
  requireRightVerdicts(framework.name, verdicts, tasks);
  return seconds;
}

async function ourSeconds(play: Play, tasks: Task[], settings?: object): Promise<number> {
  await using model = await serve(play, tasks);
  return (await ourLap(tasks, model.url, settings)).seconds;
}

function serve(play: Play, tasks: Task[]) {
  return startModelServer((request) => play(request, commandsAskedFor(request, tasks)));
}
