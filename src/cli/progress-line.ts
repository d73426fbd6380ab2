import { stripVTControlCharacters } from "node:util";
import type { RunOptions } from "../controller/controller.ts";
import type { RunEvent, Tally } from "../controller/run-events.ts";
import { describeSpend } from "../text/spend.ts";
import { onInterrupt } from "./interrupt.ts";

const PLAIN_EVERY_MS = 15_000;
/** Only a terminal has a live line, and the library that draws it is slow to load. */
const liveLine = process.stderr.isTTY ? (await import("log-update")).logUpdateStderr : undefined;

/** Progress on standard error: a live line on a terminal, and plain lines elsewhere. */
class ProgressLine implements Disposable {
  #start?: { at: number; done: number };
  #printed = { at: 0, line: "" };
  #line = "";

  note(text: string): void {
    this.above(`${stripVTControlCharacters(text).replace(/\p{Cc}+/gu, " ")}\n`);
  }

  /** Writes text, which must be safe for a terminal already, above the live line. */
  above(text: string): void {
    if (text === "") return;
    liveLine?.clear();
    process.stderr.write(text);
    liveLine?.(this.#line);
  }

  show(tally: Tally): void {
    const now = Date.now();
    this.#start ??= { at: now, done: tally.done };
    const [done, left] = [tally.done - this.#start.done, tally.total - tally.done - tally.missing];
    this.#line = [
      `${tally.done}/${tally.total} done`,
      `${tally.running} running${tally.retrying > 0 ? ` (${tally.retrying} waiting to retry a call)` : ""}`,
      ...(tally.missing > 0 ? [`${tally.missing} missing`] : []),
      describeSpend(tally.running > 0 ? { ...tally.spend, in_flight: 0 } : tally.spend),
      ...(done > 0 && left > 0 ? [`about ${duration(((now - this.#start.at) / done) * left)} left`] : []),
    ].join(", ");
    if (liveLine) liveLine(this.#line);
    else if (now - this.#printed.at >= PLAIN_EVERY_MS) this.#print();
  }

  [Symbol.dispose](): void {
    if (liveLine) liveLine.done();
    else if (this.#line !== this.#printed.line) this.#print();
  }

  #print(): void {
    console.error(this.#line);
    this.#printed = { at: Date.now(), line: this.#line };
  }
}

function duration(ms: number): string {
  if (ms < 90_000) return `${Math.ceil(ms / 1000)} s`;
  if (ms < 90 * 60_000) return `${Math.round(ms / 60_000)} min`;
  return `${(ms / 3_600_000).toFixed(1)} h`;
}

type Watched<Value> = (
  watching: Pick<RunOptions, "signal" | "onEvent">,
  print: (text: string) => void,
) => Promise<Value>;

/** Calls a function of the API that runs trials, with its progress shown and with Ctrl-C as its signal. */
export async function withProgress<Value>(call: Watched<Value>): Promise<Value> {
  using interrupt = onInterrupt();
  using line = new ProgressLine();
  function onEvent(event: RunEvent): void {
    if (event.type === "note") line.note(event.text);
    if (event.type === "progress") line.show(event.tally);
  }
  try {
    return await call({ signal: interrupt.signal, onEvent }, (text) => line.above(text));
  } catch (error) {
    if (error instanceof Error && error.message.includes("the same command")) error.message += `\n  ${thisCommand()}`;
    throw error;
  }
}

/** The command as it would be typed again, with a Redis's password hidden. */
function thisCommand(): string {
  const words = process.argv.slice(2).map((word) => word.replace(/(?<=:\/\/).*@/s, ":PASSWORD@"));
  const quoted = words.map((word) => (/^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", "'\\''")}'`));
  return ["swetrial", ...quoted].join(" ");
}
