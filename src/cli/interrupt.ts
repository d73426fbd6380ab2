import { setMaxListeners } from "node:events";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;

/** Aborts on Ctrl-C, a closed terminal or a request to end. The same signal again ends the process at once. */
export function onInterrupt(): AbortController & Disposable {
  const controller = new AbortController();
  // Every trial listens to this signal, which Node would take for a leak.
  setMaxListeners(0, controller.signal);
  function abort(signal: NodeJS.Signals): void {
    controller.abort(new Error("Interrupted."));
    // The listener stays for one more turn, since the lock's library ends the process if it finds no other listener.
    setImmediate(() => process.off(signal, abort));
  }
  for (const signal of SIGNALS) process.on(signal, abort);
  return Object.assign(controller, {
    [Symbol.dispose]() {
      for (const signal of SIGNALS) process.off(signal, abort);
    },
  });
}
