import type { ChildProcess } from "node:child_process";

export interface KeptChild extends AsyncDisposable {
  /** Aborts, with what the child wrote to standard error, when it ends by itself. */
  failed: AbortSignal;
}

// A shell reports a child that a signal ended as 128 plus the signal's number.
const KILLED = ["SIGKILL", "SIGTERM", 128 + 9, 128 + 15, 0];

/**
 * Keeps a child running until disposal. One that is killed, or asked to end by someone else, is started again.
 * One that crashes is not, since it might do so without end.
 */
export function keepRunning(start: () => ChildProcess, stop: (child: ChildProcess) => void): KeptChild {
  const failure = new AbortController();
  let stopping = false;
  let child: ChildProcess;

  async function supervise(): Promise<void> {
    while (!stopping) {
      child = start();
      let said = "";
      child.stderr?.on("data", (text) => {
        said = (said + text).slice(-2000);
      });
      const ending = await new Promise<number | string>((resolve) => {
        child.once("close", (code, signal) => resolve(code ?? String(signal)));
        child.once("error", (error) => {
          said = error.message;
          resolve(1);
        });
      });
      if (!KILLED.includes(ending)) return failure.abort(new Error(said.trim() || `A process ended with ${ending}.`));
    }
  }

  const ended = supervise();
  return {
    failed: failure.signal,
    async [Symbol.asyncDispose]() {
      stopping = true;
      stop(child);
      const timer = setTimeout(() => child.kill("SIGKILL"), 15_000);
      await ended;
      clearTimeout(timer);
    },
  };
}
