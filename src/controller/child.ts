import type { ChildProcess } from "node:child_process";
import { setTimeout as sleep } from "node:timers/promises";

export interface KeptChild extends AsyncDisposable {
  /** Aborts, with the cause, once the child has ended for good. */
  failed: AbortSignal;
}

interface Child {
  start(): ChildProcess;
  stop(child: ChildProcess): void;
  /** Makes a message of what the child wrote to standard error, or of how it ended. */
  explain(cause: string): string;
}

// A shell reports a child that a signal ended as 128 plus the signal's number.
const KILLED = ["SIGKILL", "SIGTERM", 128 + 9, 128 + 15, 0];
const MOST_KILLS = 6;
const KILLS_COUNT_FOR_MINUTES = 10;
const FIRST_DELAY_MS = 100;
const STOP_PATIENCE_MS = 15_000;

/**
 * Keeps a child running until disposal. One that is killed is started again, after a delay that doubles each time,
 * until it has been killed too often. One that crashes is not, since it would only crash again.
 */
export function keepRunning({ start, stop, explain }: Child): KeptChild {
  const [failure, stopping] = [new AbortController(), new AbortController()];
  let child: ChildProcess;

  /** Gives the cause where the child cannot be kept. */
  async function supervise(): Promise<string | undefined> {
    let kills: number[] = [];
    while (!stopping.signal.aborted) {
      child = start();
      const { ending, said } = await endOf(child);
      if (!KILLED.includes(ending)) return said.trim() || `It ended with ${ending}.`;
      kills = [...kills.filter((at) => Date.now() - at < KILLS_COUNT_FOR_MINUTES * 60_000), Date.now()];
      if (kills.length >= MOST_KILLS) {
        return `It was killed ${MOST_KILLS} times in ${KILLS_COUNT_FOR_MINUTES} minutes, as happens when memory runs out.`;
      }
      await sleep(FIRST_DELAY_MS * 2 ** (kills.length - 1), undefined, { signal: stopping.signal }).catch(() => {});
    }
    return undefined;
  }

  const ended = supervise().then((cause) => cause && failure.abort(new Error(explain(cause))));
  return {
    failed: failure.signal,
    async [Symbol.asyncDispose]() {
      stopping.abort();
      stop(child);
      const timer = setTimeout(() => child.kill("SIGKILL"), STOP_PATIENCE_MS);
      await ended;
      clearTimeout(timer);
    },
  };
}

function endOf(child: ChildProcess): Promise<{ ending: number | string; said: string }> {
  let said = "";
  child.stderr?.on("data", (text) => {
    said = (said + text).slice(-2000);
  });
  return new Promise((resolve) => {
    child.once("close", (code, signal) => resolve({ ending: code ?? String(signal), said }));
    child.once("error", (error) => resolve({ ending: 1, said: error.message }));
  });
}
