import { shell } from "../api/shell.ts";
import type { TrialOptions } from "../api/show.ts";
import { plain } from "../text/terminal-text.ts";
import { onInterrupt } from "./interrupt.ts";

export default async function (name: string, task: string, options: TrialOptions): Promise<void> {
  using interrupt = onInterrupt();
  const { stdin, stdout, stderr } = process;
  process.exitCode = await shell(name, task, {
    ...options,
    stdin,
    stdout,
    stderr,
    signal: interrupt.signal,
    onReady({ trial, empty, rejection }) {
      if (rejection === undefined) console.error(plain(`The patch of ${trial} is ${empty ? "empty" : "applied"}.`));
      else console.error(plain(`The patch of ${trial} does not apply:\n${rejection.trim()}`));
      console.error("This container has no network, and goes when the shell ends. No result is changed.");
    },
  });
}
