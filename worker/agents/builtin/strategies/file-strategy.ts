import { z } from "zod";
import { messageOf, Pause } from "../../../../src/formats/errors.ts";
import { sha256 } from "../../../../src/formats/hash.ts";
import { compileStrategy, ONLY_TYPES } from "../../../../src/formats/strategy-source.ts";
import { checkCompact, checkKeep, checkParameters, checkText } from "./file-answers.ts";
import { bridge } from "./file-bridge.ts";
import { ScriptFailure, ScriptSandbox, TOO_SLOW } from "./file-sandbox.ts";
import type { Strategy } from "./strategy.ts";

const METHODS = ["instructions", "show", "compact", "keep"] as const;
type Method = (typeof METHODS)[number];
const MOST_LOADED = 16;
const LOG_LINES = 10;
const LINE_CHARACTERS = 500;
const LOOP = /^\s*(while|for|do)\b/;

const method = z.object({ line: z.number().default(1) }, { error: "must be a function" }).optional();
const Exported = z.strictObject(
  { instructions: method, show: method, compact: method, keep: method, tools: z.array(z.literal("hist")).optional() },
  { error: `The default export must be an object with no keys but ${METHODS.join(", ")} and tools` },
);

/** By source. A sandbox keeps nothing from one call to the next, so trials can share it. */
const sandboxes = new Map<string, Promise<ScriptSandbox>>();
/** Sandboxes that have hung. The other trials that hold one stop at once, and do not each wait out the same hang. */
const stoppedBy = new WeakMap<ScriptSandbox, Pause>();

/** Whatever goes wrong in the file is the experimenter's fault and not the model's: it pauses the run, unscored. */
export async function loadFileStrategy(path: string, source: string, seed: string): Promise<Strategy> {
  function pauseFor(error: unknown, during: string, fallbackLine: number, logged: string[] = []): Pause {
    sandboxes.delete(source);
    const line = (error instanceof ScriptFailure && lineOf(error, source)) || fallbackLine;
    const problem = oneLine(error instanceof z.ZodError ? describe(error) : messageOf(error)).replace(/\.$/, "");
    const log = logged.map((text) => `\n  It logged: ${text}`).join("");
    return new Pause(`${path}:${line}: The strategy failed ${during}: ${problem}. Correct the file.${log}`);
  }

  const exportLine = source.split("\n").findIndex((line) => /^\s*(export default|module\.exports)/.test(line)) + 1;
  const { sandbox, exported } = await open(source).catch((error) => {
    throw pauseFor(error, "to load", exportLine || 1);
  });

  function wrap<Argument extends object, Answer>(
    name: Method,
    check: (answer: unknown, argument: Argument) => Answer,
    /** Tells this call from the trial's others, to seed `Math.random`. It is the same after a resume. */
    placeOf: (argument: Argument) => unknown,
  ) {
    const line = exported[name]?.line;
    if (line === undefined) return undefined;
    return (argument: Argument) => {
      const earlier = stoppedBy.get(sandbox);
      if (earlier) throw earlier;
      const logged: string[] = [];
      const log = (text: string) => {
        if (logged.push(oneLine(text)) > LOG_LINES) logged.shift();
      };
      try {
        return check(callMethod(sandbox, name, argument, log, [seed, placeOf(argument)]), argument);
      } catch (error) {
        const pause = pauseFor(error, `in ${name}`, line, logged);
        if (error instanceof ScriptFailure && error.isFatal) stoppedBy.set(sandbox, pause);
        throw pause;
      }
    };
  }

  return {
    tools: exported.tools,
    instructions: wrap("instructions", checkText, () => null),
    show: wrap<ArgumentOf<"show">, string>("show", checkText, ({ action }) => action),
    compact: wrap("compact", checkCompact, ({ actions, replies }) => [actions.length, replies.length]),
    keep: wrap("keep", checkKeep, ({ steps }) => steps.at(-1)?.id),
  };
}

type ArgumentOf<Name extends Method> = Parameters<NonNullable<Strategy[Name]>>[0];

async function open(source: string) {
  const loading = sandboxes.get(source) ?? load(source);
  sandboxes.set(source, loading);
  for (const oldest of [...sandboxes.keys()].slice(0, -MOST_LOADED)) sandboxes.delete(oldest);
  const sandbox = await loading;
  const { value } = JSON.parse(sandbox.call(JSON.stringify({ methods: METHODS }), () => "{}"));
  return { sandbox, exported: Exported.parse(value) };
}

async function load(source: string): Promise<ScriptSandbox> {
  const compiled = compileStrategy(source);
  if ("problem" in compiled) throw new ScriptFailure(compiled.problem, `strategy:${compiled.line}`);
  // The module's code starts on the first line, so that a stack trace has the file's own line numbers.
  return ScriptSandbox.load({
    strategy: `var defineModule = function (exports, module, require) {${compiled.code}\n}`,
    bridge: `(answer) => (${bridge})(answer, defineModule, ${JSON.stringify(ONLY_TYPES)})`,
  });
}

function callMethod(
  sandbox: ScriptSandbox,
  name: Method,
  argument: object,
  log: (text: string) => void,
  place: unknown,
): unknown {
  const offered = new Map<string, unknown>(Object.entries({ ...argument, log }));
  const answer = (question: string) => {
    try {
      const [key, parameters] = JSON.parse(question);
      const found = offered.get(key);
      return JSON.stringify({
        value: typeof found === "function" ? found(...checkParameters(key, parameters)) : found,
      });
    } catch (error) {
      return JSON.stringify({ error: messageOf(error) });
    }
  };
  const keys = Object.keys(argument);
  const functions = keys.filter((key) => typeof offered.get(key) === "function");
  const data = keys.filter((key) => !functions.includes(key));
  const seed = 1 + Number.parseInt(sha256(JSON.stringify([name, place])).slice(0, 7), 16);
  return JSON.parse(sandbox.call(JSON.stringify({ method: name, functions, data, seed }), answer)).value;
}

/** The innermost line of the file in the failure's stack trace. */
function lineOf({ message, frames }: ScriptFailure, source: string): number | undefined {
  const line = Number(/\bstrategy:(\d+)/.exec(frames)?.[1]);
  if (!line) return undefined;
  const inOwnCode = /^.*\bstrategy:/.test(frames);
  if (message !== TOO_SLOW || !inOwnCode) return line;
  // QuickJS places a loop's jump back to its start on the last call before the loop.
  const lines = source.split("\n");
  const next = lines.findIndex((text, index) => index >= line && /\(|\bdo\b/.test(text));
  return LOOP.test(lines[next] ?? "") && !LOOP.test(lines[line - 1] ?? "") ? next + 1 : line;
}

function describe({ issues: [issue] }: z.ZodError): string {
  return [issue?.path.join("."), issue?.message].filter(Boolean).join(": ");
}

/** What a strategy writes reaches a terminal. */
function oneLine(text: string): string {
  return text.slice(0, LINE_CHARACTERS).replace(/\p{Control}+/gu, " ");
}
