import { type AgentConfig, describeAgent } from "../../../src/formats/agent.ts";
import type { TrialConfig } from "../../../src/formats/config.ts";
import { openSandbox } from "../../sandbox/container.ts";
import { AgentLog } from "./agent-log.ts";
import type { InstallTarget } from "./install/volume.ts";
import { programOf } from "./program.ts";
import { RelayServer } from "./relay/server.ts";
import { openTunnel } from "./tunnel/tunnel.ts";

const PATIENCE_MS = 120_000;

/**
 * Installs an arm's agent, and runs it in `engine.image` up to its first request, which is not sent on.
 * It says what it found, or throws the cause.
 */
export async function checkAgent(engine: InstallTarget, agent: AgentConfig, config: TrialConfig): Promise<string> {
  const program = programOf(agent, config);
  const mounts = await program.mounts(engine);
  await using sandbox = await openSandbox(engine.docker, { ...engine, mounts, limits: config.sandbox, labels: {} });
  const log = new AgentLog();
  const asked = new AbortController();
  const server = new RelayServer({
    model: config.model,
    window: null,
    onRefusal: (reason) => log.refusal(reason),
    forward() {
      asked.abort();
      return { answer: Promise.resolve(undefined), wasHeld: () => false };
    },
  });
  using _ = await openTunnel(engine.docker, sandbox.id, server.http);
  const timer = setTimeout(() => asked.abort("late"), PATIENCE_MS);
  const script = program.script(program.task("Say hello."), null);
  log.exitCode = await sandbox
    .launch(script, { onOutput: (bytes) => log.add(bytes), signal: asked.signal })
    .finally(() => clearTimeout(timer));
  const name = describeAgent(agent);
  const hasAsked = asked.signal.aborted && asked.signal.reason !== "late";
  if (hasAsked) return `${name} is installed, and makes its first request`;
  // A command may count on what only the tasks' images have.
  if ("command" in agent && !log.wasRefused) {
    return `${name} is installed, but made no request in a bare image. \`swetrial try\` runs it in a task's own`;
  }
  throw new Error(`In a trial of its own, ${log.explainEarlyEnd()}`);
}
