import fc from "fast-check";
import { expect, test } from "vitest";
import { bundledStrategy } from "../../rig/bundled-strategy.ts";
import { isCompaction, playCommands } from "../../src/demo/model-server-script.ts";
import { Pause } from "../../src/formats/errors.ts";
import { measure } from "../../src/formats/measures.ts";
import { counterFor } from "../../worker/agents/builtin/meter.ts";
import { withWhatWasShown } from "../../worker/agents/builtin/replay.ts";
import { loadStrategy } from "../../worker/agents/builtin/strategies/strategies.ts";
import { solve } from "../../worker/agents/solve.ts";
import { bash, KEY, memoryTrial, patchFor, run, serve } from "./support.ts";

const count = await counterFor("handoff");
const SMALL = { limit: 8000, threshold: 3000 };
const COMMANDS = [
  "write a.py 1",
  "print code 3900",
  "print cjk 2000",
  "write a.py 2",
  "print code 5000",
  "print prose 9000",
  "print code 9000",
  "print code 9001",
];
const playing = (request) => playCommands(request, COMMANDS);
const bodies = ({ requests }) => requests.map(({ body }) => body);

const fromFile = (source, context = SMALL) => ({ strategy: "strategies/mine.ts", context: { ...context, source } });

test.each(["none", "mask", "handoff", "structured"])(
  "%s, loaded from a file into the sandbox, sends the bytes that it does built in",
  async (strategy) => {
    const context = { ...(strategy === "none" ? {} : SMALL), output_cap: 4000 };
    const play = (settings) => {
      // The second compaction meets two bad replies, so `structured` falls back, and rebuilds at the third.
      const bad = (request) =>
        strategy === "structured" ? patchFor(request, { op: "remove", id: "f9" }) : { reasoning: "Hmm." };
      const answers = [playing, bad, bad];
      const script = (request) => ((isCompaction(request) && answers.shift()) || playing)(request);
      return run(script, settings, { count });
    };
    const builtIn = await play({ strategy, context });
    const loaded = await play(fromFile(bundledStrategy(strategy), context));
    expect([loaded.error, loaded.exit.reason]).toEqual([undefined, "submitted"]);
    expect(bodies(loaded)).toEqual(bodies(builtIn));
    if (strategy === "none") return;
    const measures = measure(builtIn.journal.events);
    expect(measure(loaded.journal.events)).toEqual({ ...measures, seconds: expect.any(Number) });
    expect(measures.compactions).toBeGreaterThan(2);
    if (strategy === "structured") expect(measures).toMatchObject({ fallbacks: 1, rebuilds: 1 });
  },
);

test("a trial cut after any event sends the same bytes, though its strategy keeps count and throws dice", async () => {
  const source = `let calls = 0;
    const noise = () => " " + calls++ + " " + Math.random();
    export default {
      instructions: noise,
      show: ({ text }) => noise() + text,
      compact: ({ replies, earlier }) =>
        replies.length ? { summary: replies[0].text + noise() + JSON.stringify(earlier.at(-1)?.memory), memory: [noise()] } : { ask: noise() },
      keep: ({ steps }) => steps.slice(-1).map((step) => ({ ...step, calls: [{ ...step.calls[0], output: noise() }] })),
    };`;
  const commands = ["write a.py 1", "print prose 12000", "print code 9000"];
  await using server = await serve((request) => playCommands(request, commands), { count });
  const whole = memoryTrial(fromFile(source));
  await solve(whole);
  const expected = bodies(server);
  const { events } = whole.journal;
  expect(new Set(whole.of("compaction").map(({ memory }) => memory[0])).size).toBeGreaterThan(1);
  for (let cut = 1; cut < events.length; cut++) {
    server.requests.length = 0;
    const resumed = memoryTrial({ ...fromFile(source), events: events.slice(0, cut) });
    await solve(resumed);
    expect(bodies(server)).toEqual(expected.slice(events.slice(0, cut).filter(({ type }) => type === "call").length));
    expect(resumed.of("shown").map(({ action }) => action)).toEqual([1, 2, 3]);
  }
});

test.each([
  ["a summary of any length", `compact: () => ({ summary: "word ".repeat(50000) })`],
  ["an output of any length", `show: () => "word ".repeat(50000), compact: () => ({ summary: "" })`],
  ["every step", `keep: ({ steps }) => steps`],
  ["a question that cannot fit", `compact: () => ({ ask: "word ".repeat(50000) })`],
])("the driver holds the limit against %s", async (_, methods) => {
  const script = Array(8).fill(bash("print code 5000"));
  const trial = await run(script, fromFile(`export default { ${methods} }`), { count, window: SMALL.limit });
  expect([trial.exit.reason, trial.commands.length, trial.totals.overflows]).toEqual(["submitted", 8, 0]);
});

test("a strategy that never compacts ends at its limit, with no request past it", async () => {
  const trial = await run(() => bash("print code 5000"), fromFile("export default {}"), { count, window: SMALL.limit });
  expect([trial.exit.reason, trial.totals.overflows]).toEqual(["context_overflow", 0]);
});

test("a strategy sees the language's own objects, and no key, file, network or clock", async () => {
  const source = `export default { instructions({ count, prompt }) {
    const outer = count.constructor("return globalThis")();
    const names = ["process", "require", "fetch", "Date", "WebAssembly", "std", "os", "setTimeout"];
    const tried = (work) => { try { return work(); } catch (error) { return error.message; } };
    return JSON.stringify([names.filter((name) => name in outer), tried(() => require("fs")), tried(() => prompt("../../README"))]);
  } }`;
  const [{ system }] = (await run([], fromFile(source))).of("start");
  expect(JSON.parse(system.split("\n").at(-1))).toEqual([
    [],
    expect.stringContaining("only types"),
    expect.stringContaining("no prompt"),
  ]);
  expect(system).not.toContain(KEY);
});

const late = (body) => `export default {
  compact(round: any): unknown {
    if (round.actions.length < 2) return { summary: "" };
    ${body}
  },
};`;

test.each([
  [late("return round.steps[99].text;"), /:4: .* in compact: TypeError: .*'text' of undefined/],
  [late("while (true) try { for (;;); } catch {}"), /:4: .* still running after 2 seconds/],
  [late("for (const all = []; ; ) all.push(new ArrayBuffer(1e7));"), /:\d: .* more than 256 MB/],
  [late("const deeper = (): any => [deeper()]; deeper();"), /:4: .* stack overflow/],
  [late("round.count(round.steps);"), /:4: .* count takes a string/],
  [late('console.log("a\\n\\x1b[2J", { b: 1 }); null.x;'), /:4: .*\n {2}It logged: a \[2J {"b":1}$/],
  [late('throw "no";'), /:2: .* it threw "no"/],
  [late('return round.prompt("handoff");'), /:4: .* asks for {{words}}/],
  [late('return "A note.";'), /:2: .* must return { ask/],
  [late('return { summary: "", memry: 1 };'), /:2: .* "memry"/],
  [late('return { summary: "", memory: "x".repeat(1e6) };'), /:2: .* memory: is over the limit/],
  [late('return { ask: "Again?" };'), /:2: .* still asks after 10 replies/],
  ["\nexport default { keep: ({ steps }) => steps.reverse() }", /:2: .* in keep: it may leave out whole steps/],
  ["export default { show() {} }", /:1: .* in show: it must return a string/],
])("a fault pauses the run with its line, and the trial has no exit: %#", async (source, message) => {
  const trial = await run(playing, fromFile(source), { count });
  expect(trial.error).toBeInstanceOf(Pause);
  expect(trial.error.message).toMatch(/^strategies\/mine\.ts:/);
  expect(trial.error.message).toMatch(message);
  expect(trial.exit).toBeUndefined();
});

test.each([
  ["\n\nmissing();\nexport default {}", /:3: .* to load: ReferenceError/],
  ["\nexport default { compacts() {} }", /:2: .* no keys but instructions, show, compact, keep and tools/],
  ["export function compact() {}", /:1: .* default export/],
  ['export default { instructions: "Be brief." }', /:1: .* instructions: must be a function/],
  ["export default {\n  async compact() {},\n}", /:2: .* cannot be async/],
  ["module.exports = {\n  compact: () => Date.now(),\n}", /:2: .* 'Date' is not defined/],
])("a strategy that cannot work at all is found before any call: %#", async (source, message) => {
  const trial = await run(playing, fromFile(source));
  expect([trial.error.message, trial.requests]).toEqual([expect.stringMatching(message), []]);
});

const load = (source) => loadStrategy({ strategy: "mine.ts", source }, "seed");

function expectPauseAtALine(error) {
  expect(error).toBeInstanceOf(Pause);
  expect(error.message).toMatch(/^mine\.ts:[1-9]\d*: The strategy failed [^\p{Control}]*$/u);
}

test("a damaged file either loads, or pauses the run at a line", async () => {
  const source = `import type { Strategy } from "swetrial";
    const label = (action: number): string => \`[\${action}]\`;
    export default { tools: ["hist"], show: ({ action, text }) => label(action) + text } satisfies Strategy;`;
  const noise = fc.oneof(fc.string({ unit: "binary", maxLength: 3 }), fc.constantFrom("}", "`", "/*", "\0", "await "));
  const property = fc.asyncProperty(fc.nat(source.length), fc.nat(9), noise, async (at, length, inserted) => {
    await load(source.slice(0, at) + inserted + source.slice(at + length)).catch(expectPauseAtALine);
  });
  await fc.assert(property, { seed: 1, numRuns: 40 });
});

test("whatever a file's methods return is either a sound answer, or pauses the run at a line", async () => {
  const echo = "({ given }) => given";
  const strategy = await load(`export default { show: ${echo}, compact: ${echo}, keep: ${echo} }`);
  const steps = [{ id: 1, text: "", calls: [{ action: 1, tool: "bash", arguments: "{}", output: "x" }] }];
  const value = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom("half \ud83d", "failed", steps));
  const keyed = (...keys) => fc.dictionary(fc.constantFrom(...keys), value, { minKeys: 1, maxKeys: 2 });
  const answers = fc.oneof(value, keyed("summary", "ask", "detail", "memory", "notes"), fc.array(keyed("id", "calls")));
  const isSound = {
    show: (text) => text.isWellFormed(),
    compact: (next) => next === "failed" || (next.summary ?? next.ask).isWellFormed(),
    keep: (kept) => kept.every((step) => step.id === 1 && step.calls.length === 1),
  };
  const property = fc.property(fc.constantFrom(...Object.keys(isSound)), answers, (method, given) => {
    let answer: unknown;
    try {
      answer = strategy[method]({ given, steps, actions: [], replies: [] });
    } catch (error) {
      return expectPauseAtALine(error);
    }
    expect(answer).toSatisfy(isSound[method]);
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

test("the journal says what the model was shown, and a replay of one that does not says the same", async () => {
  const trial = await run([bash("ls", "print code 30000"), { text: "Done." }], { strategy: "handoff" });
  const notes = (events) =>
    events.filter(({ type }) => type === "shown" || type === "malformed").map(({ at, ...note }) => note);
  const { events } = trial.journal;
  expect(notes(events)).toEqual([
    { type: "shown", action: 2, text: trial.requests[1].messages.at(-1).text },
    { type: "malformed", step: 2, problem: "your reply called no tool." },
  ]);
  const older = events.filter((event) => notes([event]).length === 0);
  expect(notes(await withWhatWasShown(trial.config, older))).toEqual(notes(events));
});
