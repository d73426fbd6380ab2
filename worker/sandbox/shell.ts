import type { FirstProcess } from "../docker/first-process.ts";
import { HeadAndTail, type Sink } from "../docker/framing.ts";
import type { CommandResult } from "./sandbox.ts";

/** The most that is kept of one command's output. */
export const OUTPUT_BYTES = 200_000;
const KILLED = 137;

export async function runCommand(
  shell: FirstProcess,
  command: string,
  seconds: number,
  outputBytes = OUTPUT_BYTES,
): Promise<CommandResult> {
  if (command.includes("\0")) {
    return { output: "bash: a command cannot hold a NUL byte\n", exit_code: 126, timed_out: false, ms: 0 };
  }
  const output = new HeadAndTail(Math.ceil(outputBytes / 2));
  const isLate = (ms: number) => ms >= seconds * 1000;
  const { exit_code, ms } = await execute(shell, command, (bytes) => output.add(bytes), isLate);
  return { output: output.text(), exit_code, timed_out: exit_code === null, ms };
}

/** Runs a command with shell.sh until it ends or, with an exit code of null, until `mustStop`. */
export async function execute(shell: FirstProcess, command: string, output: Sink, mustStop: (ms: number) => boolean) {
  let stopped = false;
  using watch = shell.stopwatch((ms) => {
    stopped ||= mustStop(ms);
    shell.send(stopped ? "kill_command" : "check_relay");
  });
  try {
    const status = await shell.request("start_command", [command], output);
    return { exit_code: stopped && status === KILLED ? null : status, ms: Math.round(watch.elapsed()) };
  } finally {
    shell.send("finish_command");
  }
}
