import { spawnSync } from "node:child_process";
import { type Browser, chromium } from "playwright-core";

/** Empty where there is no Chromium on the PATH. */
export const CHROMIUM = spawnSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).stdout.trim();

const KEEP_OFF_THE_NETWORK = [
  "--disable-background-networking",
  "--disable-component-update",
  "--disable-quic",
  "--disable-sync",
];

export function launchBrowser(): Promise<Browser> {
  if (!CHROMIUM) throw new Error("There is no chromium on the PATH. Install it.");
  return chromium.launch({ executablePath: CHROMIUM, args: KEEP_OFF_THE_NETWORK });
}
