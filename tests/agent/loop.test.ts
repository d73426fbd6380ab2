import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { measure } from "../../src/formats/measures.ts";
import { costOf } from "../../src/formats/spend.ts";
import { Toolbox } from "../../worker/agents/builtin/tools.ts";
import { whyNoCall } from "../../worker/model/unread-calls.ts";
import { bash, memorySandbox, OVERFLOW, PRICES, run, submit } from "./support.ts";

const lastText = (request) => request.messages.at(-1).text;

describe.each(["responses", "chat"])("on %s", (api) => {
  test("parallel calls run in order, and the journal's usage and cost are the server's", async () => {
    const script = [bash("print prose 9000"), { ...bash("write a.py 1", "fail"), reasoning: "Hmm." }, bash("ls")];
    const trial = await run(script, { model: { api } });
    expect(trial.commands).toEqual(["print prose 9000", "write a.py 1", "fail", "ls"]);
    expect(trial.exit).toMatchObject({ reason: "submitted", patch: "a.py=1" });
    expect(lastText(trial.requests[2])).toBe("ran fail\n[exit code 2]");
    expect(trial.requests.map((request) => request.prompt_cache_key)).toEqual(Array(4).fill("trial-key"));
    const { usage } = trial.totals;
    expect(Math.min(usage.cached_input, usage.reasoning)).toBeGreaterThan(0);
    expect(measure(trial.journal.events).usage.agent).toEqual({
      ...usage,
      calls: 4,
      cost: expect.closeTo(costOf(usage, PRICES), 10),
    });
  });

  test.each([
    ["no tool call", { text: "Done!" }, "called no tool"],
    ["only reasoning", { reasoning: "Hmm." }, "called no tool"],
    ["broken JSON", { tool_calls: [{ name: "bash", arguments: '{"command": "ls' }] }, "must be JSON"],
    ["a wrong type", { tool_calls: [{ name: "bash", arguments: { command: ["ls"] } }] }, "must be JSON"],
    ["deep nesting", { tool_calls: [{ name: "bash", arguments: "[".repeat(20_000) + "]".repeat(20_000) }] }, "JSON"],
    ["a tool that is not offered", { tool_calls: [...bash("ls").tool_calls, { name: "hist", arguments: {} }] }, "only"],
    ["too many calls", bash(...Array(129).fill("ls")), "at most 128"],
    ["a cut-off", { ...bash("ls"), text: "x".repeat(90_000) }, "cut off"],
  ])("a reply with %s runs nothing, is told why, and is not sent back", async (_, reply, reason) => {
    const trial = await run([reply], { model: { api } });
    expect(trial.commands).toEqual([]);
    expect(lastText(trial.requests[1])).toContain(reason);
    expect(trial.requests[1].messages.flatMap((message) => message.tool_calls)).toEqual([]);
    expect(trial.exit.reason).toBe("submitted");
  });
});

test.each([
  ["step_limit", { steps: 3 }, bash("ls"), 3],
  ["cost_limit", { cost_per_task: 0.05 }, { ...bash("ls"), text: "x".repeat(6000) }, 3],
  ["cost_limit", { cost_per_task: 0.05 }, { ...bash("ls"), text: "x".repeat(6000), without_usage: true }, 3],
  ["time_limit", { trial_minutes: 0.02 }, { ...bash("ls"), delay_ms: 1250 }, 2],
  ["format_errors", { format_errors: 2 }, { text: "Done." }, 3],
  ["context_overflow", {}, OVERFLOW, 2],
])("%s ends the trial, and the patch is taken", async (reason, limits, later, requests) => {
  const trial = await run((request) => (request.messages.length === 2 ? bash("write a.py 1") : later), { limits });
  expect(trial.exit).toMatchObject({ reason, patch: "a.py=1" });
  expect(trial.requests).toHaveLength(requests);
});

describe("a reply's tool calls", () => {
  const parameters = { type: "object", properties: { path: { type: "string", pattern: "^(\\w+/?)+$" } } };
  const toolbox = new Toolbox(["hist"], { outline: { description: "", parameters } });
  const replyOf = (fields) => ({ text: "", reasoning: "", tool_calls: [], cut_off: false, ...fields });

  test("are all read or all refused, whatever they hold", () => {
    const keys = fc.constantFrom("command", "paths", "pattern", "action", "path", "__proto__");
    const input = fc.dictionary(keys, fc.oneof(fc.constant("ls"), fc.jsonValue({ maxDepth: 2 })), { maxKeys: 2 });
    const call = fc.record({
      id: fc.uuid(),
      name: fc.constantFrom("bash", "submit", "hist", "outline", "constructor", ""),
      arguments: fc.oneof(
        { weight: 4, arbitrary: input.map((value) => JSON.stringify(value)) },
        fc.json(),
        fc.string(),
      ),
    });
    const kinds = new Set();
    const property = fc.property(fc.array(call, { maxLength: 2 }), (tool_calls) => {
      const read = toolbox.read(replyOf({ tool_calls }));
      kinds.add(typeof read);
      if (typeof read === "string") return;
      expect(read.map(({ id }) => id)).toEqual(tool_calls.map(({ id }) => id));
      for (const use of read) if (use.kind === "command") expect(use.command).toEqual(expect.any(String));
    });
    fc.assert(property, { seed: 1, numRuns: 300 });
    expect(kinds.size).toBe(2);
  });

  test("are never run when written as text, and the server's parser is named in a short message", () => {
    const markup = fc.constantFrom(
      "<tool_call>",
      "<|python_tag|>",
      "<function=bash>",
      "[TOOL_CALLS]",
      '{"name": "bash"',
    );
    const words = fc.string({ unit: "binary", maxLength: 500, size: "max" });
    const property = fc.property(fc.tuple(words, markup, words), (parts) => {
      const reply = replyOf({ text: parts.join("") });
      expect(toolbox.read(reply)).toBe("your reply called no tool.");
      expect(whyNoCall({ reply })).toMatch(/^The server left the call as text.*\nThe reply: .{1,200}$/);
    });
    fc.assert(property, { seed: 1 });
  });

  test("are refused where a tool's own pattern would never finish on them", () => {
    const read = (path) =>
      toolbox.read(replyOf({ tool_calls: [{ name: "outline", arguments: JSON.stringify({ path }) }] }));
    expect(read("src/a")).toMatchObject([{ command: 'outline {"path":"src/a"}' }]);
    expect(read(`${"a".repeat(80)}.py`)).toContain("must be JSON that matches");
  });
});

test("only malformed replies in a row count", async () => {
  const twice = Array(2).fill({ text: "Done." });
  const trial = await run([...twice, bash("ls"), ...twice]);
  expect(trial.exit.reason).toBe("submitted");
});

test.each([
  [{ paths: ["b.py"] }, "b.py=2"],
  [{ paths: [] }, "a.py=1\nb.py=2"],
  [{ paths: null }, "a.py=1\nb.py=2"],
  ["", "a.py=1\nb.py=2"],
])("submit %j on the last step follows the calls before it", async (input, patch) => {
  const calls = [bash("write a.py 1", "write b.py 2"), submit(input), bash("write c.py 3")];
  const trial = await run([{ tool_calls: calls.flatMap((reply) => reply.tool_calls) }], { limits: { steps: 1 } });
  expect(trial.exit).toMatchObject({ reason: "submitted", patch });
});

test("an output over 20,000 bytes keeps 10,000 at each end, in whole characters", async () => {
  const trial = await run([bash("print cjk 30000")]);
  const [head, tail] = lastText(trial.requests[1]).split(/\n\[\.\.\. \d+ of \d+ bytes left out.*\n/);
  const [{ output }] = trial.of("action");
  expect(output.startsWith(head) && output.trimEnd().endsWith(tail)).toBe(true);
  for (const end of [head, tail]) expect(Math.abs(Buffer.byteLength(end) - 9998)).toBeLessThan(4);
});

test("a task's text is not read as a template", async () => {
  const problem = "{{seconds}} $& {{nothing}} <|endoftext|>";
  const trial = await run([], { problem, strategy: "handoff", context: { limit: 8000 } });
  expect(trial.requests[0].messages[1].text).toContain(problem);
});

test("an unknown usage or price gives an unknown cost", async () => {
  expect((await run([{ ...submit(), without_usage: true }])).of("call")).toMatchObject([{ usage: null, cost: null }]);
  const unpriced = await run([], { model: { prices: null } });
  expect([unpriced.of("request")[0].worst_cost, unpriced.of("call")[0].cost]).toEqual([null, null]);
});

test("the first call overlaps the container's start, and a later one the search for changed files", async () => {
  const gates = [];
  const gated = (value) => new Promise((resolve) => gates.push(() => resolve(value)));
  const sandbox = { ...memorySandbox(), save: () => gated({ changes: [], snapshot: { files: [], running: false } }) };
  const script = (request) => {
    gates.shift()();
    return request.messages.length === 2 ? bash("ls") : submit();
  };
  const trial = await run(script, { openSandbox: () => gated(sandbox) });
  expect(trial.exit.reason).toBe("submitted");
});

test("an abort ends a call in flight with the signal's reason, and closes the container", async () => {
  const controller = new AbortController();
  const reason = new Error("Stop.");
  const trial = await run(() => new Promise(() => controller.abort(reason)), { signal: controller.signal });
  expect(trial.error).toBe(reason);
  expect(trial.journal.events.map(({ type }) => type)).toEqual(["start", "request"]);
  expect(trial.sandboxes).toMatchObject([{ ended: true }]);
});
