import type { AgentConfig } from "../../../src/formats/agent.ts";
import { Pause } from "../../../src/formats/errors.ts";
import { SetAside } from "../../../src/formats/evidence.ts";
import { type ExitReason, eventsOf, sinceRestart } from "../../../src/formats/journal.ts";
import { discoverWindow } from "../../model/discovery.ts";
import { ContainerDied, type Sandbox } from "../../sandbox/sandbox.ts";
import type { Trial } from "../../trial/trial.ts";
import { AgentLog } from "./agent-log.ts";
import { withoutLitter } from "./litter.ts";
import { type Program, programOf } from "./program.ts";
import { Relay, type Stop } from "./relay/relay.ts";
import { RelayServer } from "./relay/server.ts";
import { openTunnel } from "./tunnel/tunnel.ts";

// This folder runs someone else's agent as a program in the task's container, which has no network and no key.
// install/ puts the program in read-only volumes, named/ knows how to start the agents that have a name, tunnel/
// carries their HTTP requests to the worker, and relay/ makes metered calls of them.

const CLOCK_CHECK_MS = 100;
/** Bash gives 128 plus the signal's number for a program that was killed. */
const FIRST_SIGNAL_CODE = 129;

/** Runs a trial until its journal has an `exit`. The agent's memory is its own, so a trial that was cut starts again. */
export async function runOutside(trial: Trial, agent: AgentConfig): Promise<void> {
  const { journal, config, docker, signal } = trial;
  if (eventsOf(journal.events, "exit").length > 0) return;
  const program = programOf(agent, config);
  const [mounts, window] = await Promise.all([
    program.mounts({ docker, image: trial.imageId, signal }),
    trial.window(() => discoverWindow(config.model)),
  ]);
  await using sandbox = await trial.openSandbox({ mounts });
  if (eventsOf(sinceRestart(journal.events), "call").length > 0) {
    await journal.append({ type: "restart", reason: "The trial was cut, and an outside agent cannot be resumed." });
  }

  using clock = sandbox.clock();
  const relay = new Relay(trial, clock, window);
  const log = new AgentLog();
  try {
    const reason = await run(trial, { program, sandbox, relay, log, window });
    const { patch, left_out } = await sandbox.patch();
    const kept = withoutLitter(patch, program.litter);
    const neverBegan = relay.limits.steps === 0 && (kept.patch === "" || (log.exitCode ?? 0) !== 0);
    if (neverBegan && reason !== "refused") throw await setUpFault(trial, log, relay);
    if (kept.litter.length > 0) log.note(`left out of the patch as the agent's own: ${kept.litter.join(", ")}`);
    await relay.recorder.start("", program.task(trial.problem.problem_statement));
    await journal.append(log.event());
    await journal.append({ type: "exit", reason, patch: kept.patch, left_out });
  } catch (error) {
    // The error may be that the journal is no longer ours.
    await journal.append(log.event()).catch(() => {});
    if (!(error instanceof ContainerDied && (await diedHereBefore(trial, relay)))) throw error;
    await journal.append({ type: "exit", reason: "container_killed", patch: "", left_out: [] });
  }
}

interface AgentLaunch {
  program: Program;
  sandbox: Sandbox;
  relay: Relay;
  log: AgentLog;
  window: number | null;
}

/** Runs the agent until it ends or must be killed. */
async function run(trial: Trial, { program, sandbox, relay, log, window }: AgentLaunch): Promise<ExitReason> {
  const server = new RelayServer({
    model: trial.config.model,
    window,
    forward: (body, headers) => relay.forward(body, headers),
    onRefusal: (reason) => log.refusal(reason),
  });
  using tunnel = await openTunnel(trial.docker, sandbox.id, server.http);
  const script = program.script(program.task(trial.problem.problem_statement), window);
  const timer = setInterval(() => relay.limits.outOfTime && relay.stop({ reason: "time_limit" }), CLOCK_CHECK_MS);
  let stop: Stop | undefined;
  try {
    log.exitCode = await sandbox.launch(script, { onOutput: (bytes) => log.add(bytes), signal: relay.signal });
  } finally {
    clearInterval(timer);
    stop = await relay.close();
  }

  if (stop && "fault" in stop) throw stop.fault;
  if (stop) return stop.reason;
  const { exitCode } = log;
  if (server.keptWaiting) throw new Error("The agent gave up on a call that the model's server had held up.");
  if (relay.overflow) return "context_overflow";
  // An agent that died of a signal may well have killed the forwarder along with itself.
  const wasCutOff = tunnel.broke && exitCode !== 0 && (exitCode ?? 0) < FIRST_SIGNAL_CODE;
  if (wasCutOff && !(await diedHereBefore(trial, relay))) throw new Error("The agent's line to the relay broke.");
  return exitCode === 0 ? "submitted" : "agent_error";
}

/** Where the same agent has had calls answered on other tasks, the fault is this task's, and they can go on. */
async function setUpFault(trial: Trial, log: AgentLog, relay: Relay): Promise<Error> {
  const task = trial.problem.instance_id;
  const overflow = relay.overflow ? `\nIts request was too long for the model: ${relay.overflow.slice(0, 300)}` : "";
  const message = `On ${task}, ${log.explainEarlyEnd()}${overflow}\nNothing was scored. Mend the arm's agent`;
  const worksElsewhere = (await trial.evidence()).largest > 0;
  return worksElsewhere ? new SetAside(`${message}, or exclude the task.`) : new Pause(`${message}, and run again.`);
}

/** Journals a death of the container or tunnel. A second at the same step is the agent's doing; one may be chance. */
async function diedHereBefore({ journal }: Trial, relay: Relay): Promise<boolean> {
  if (relay.limits.steps === 0) return false;
  const action = relay.limits.steps;
  const again = eventsOf(journal.events, "container_died").some((death) => death.action === action);
  await journal.append({ type: "container_died", action });
  return again;
}
