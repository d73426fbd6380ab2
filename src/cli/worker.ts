import { once } from "node:events";
import { setFlagsFromString } from "node:v8";
import { imageSettings } from "../../worker/images/settings.ts";
import { serve } from "../../worker/main.ts";
import { plain } from "../text/terminal-text.ts";
import { onInterrupt } from "./interrupt.ts";

export default async function (options: { redis: string; concurrency?: number }): Promise<void> {
  const settings = imageSettings();
  // On a large machine V8 lets garbage grow to three times what is in use, and journals make much of it.
  setFlagsFromString("--heap-growing-percent=30");
  using interrupt = onInterrupt();
  // A local worker ends with its controller, which reports its faults from the journals.
  const local = process.env.SWETRIAL_LOCAL_WORKER === "1";
  if (local && !process.connected) return;
  process.once("disconnect", () => interrupt.abort());
  // Its controller starts it early, and says when Redis is ready for it.
  if (local) await Promise.race([once(process, "message"), once(interrupt.signal, "abort")]);
  process.channel?.unref();
  if (interrupt.signal.aborted) return;
  await serve({
    redis: options.redis,
    concurrency: options.concurrency,
    ...settings,
    log: local ? () => {} : (line) => console.error(plain(line)),
    signal: interrupt.signal,
  });
  // Commands that wait for an absent Redis would keep the process alive.
  process.exit();
}
