import { spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";

/** Starts a model server on loopback with no other environment than `env`, and waits until it lists its models. */
export async function startServer(program: string, args: string[], port: number, env: NodeJS.ProcessEnv = {}) {
  const server = spawn(program, [...args, "--host", "127.0.0.1", "--port", String(port)], { stdio: "ignore", env });
  const url = `http://127.0.0.1:${port}/v1`;
  const closed = once(server, "close");
  const answers = () =>
    fetch(`${url}/models`).then(
      ({ status }) => status !== 503,
      () => false,
    );
  while (!(await answers())) {
    if (server.exitCode !== null || server.signalCode) throw new Error(`${program} ended before it answered.`);
    await sleep(200);
  }
  return { url, [Symbol.asyncDispose]: async () => void (server.kill() && (await closed)) };
}
