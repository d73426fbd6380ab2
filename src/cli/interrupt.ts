import { setMaxListeners } from "node:events";

/** Aborts on Ctrl-C, a closed terminal or a request to end. The same signal again ends the process at once. */
export function onInterrupt(): AbortController & Disposable {
  const controller = new AbortController();
  const abort = () => controller.abort(new Error("Interrupted."));
  const signals = ["SIGINT", "SIGTERM", "SIGHUP"];
  // Every trial listens.
  setMaxListeners(0, controller.signal);
  for (const signal of signals) process.once(signal, abort);
  return Object.assign(controller, {
    [Symbol.dispose]() {
      for (const signal of signals) process.off(signal, abort);
    },
  });
}
