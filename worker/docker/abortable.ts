import { addAbortListener } from "node:events";

/** Stops waiting for `work` once a signal aborts, and rejects with that signal's reason. The work itself goes on. */
export function abortable<Result>(work: Promise<Result>, ...signals: AbortSignal[]): Promise<Result> {
  return new Promise((resolve, reject) => {
    const listeners = signals.map((signal) => addAbortListener(signal, () => reject(signal.reason)));
    work.then(resolve, reject).finally(() => {
      for (const listener of listeners) listener[Symbol.dispose]();
    });
  });
}
