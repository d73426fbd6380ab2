import { describe, expect, test } from "vitest";
import { isCompaction, playCommands } from "../../src/demo/model-server-script.ts";
import { measure } from "../../src/formats/measures.ts";
import { counterFor } from "../../worker/agents/builtin/meter.ts";
import { asksForPatch, bash, filler, OVERFLOW, patchFor, run, submit, TIGHT } from "./support.ts";

const count = await counterFor("handoff");
const lastText = (request) => request.messages.at(-1).text;
const reads = (steps, length = 3900) => Array.from({ length: steps }, (_, at) => `print code ${length + at}`);
const SMALL = { limit: 8000, threshold: 3000 };

/** Runs `commands`, and answers compactions from `answers` while they last, then validly. */
function play(strategy, commands, answers = [], { context = SMALL, server, model } = {}) {
  const script = (request) => {
    const answer = isCompaction(request) && answers.shift();
    return (typeof answer === "function" ? answer(request) : answer) || playCommands(request, commands);
  };
  return run(script, { strategy, context, model }, { count, ...server });
}

describe.each(["handoff", "structured", "mask"])("%s", (strategy) => {
  test.each(["responses", "chat"])("on %s, requests only append between compactions, within the limit", async (api) => {
    const commands = reads(24);
    const trial = await play(strategy, commands, [], { context: TIGHT, server: { window: 16_000 }, model: { api } });
    expect([trial.commands, trial.exit.reason, trial.totals.overflows]).toEqual([commands, "submitted", 0]);
    const order = trial.journal.events.filter(({ type }) => type === "request" || type === "compaction");
    const inputs = trial.requests.map(({ body }) => {
      const { tools, input, messages } = JSON.parse(body);
      return JSON.stringify([tools, input ?? messages]).slice(0, -"]]".length);
    });
    let previous = "";
    for (const { type } of order) {
      const input = type === "request" ? inputs.shift() : "";
      if (type === "request") expect(input.startsWith(previous)).toBe(true);
      previous = input;
    }
    const measures = measure(trial.journal.events);
    expect(measures.compactions).toBeGreaterThan(1);
    expect(measures).toMatchObject({ steps: 25, first_try: measures.compactions, largest_underestimate: 0, trims: 0 });
    const steps = trial.of("call").filter((call) => call.purpose === "agent");
    expect(Math.max(...steps.map((call) => call.estimate))).toSatisfy((most) => most > 10_000 && most < 12_000);
  });

  test("a task that leaves no room ends as context_overflow, with no call", async () => {
    const trial = await run([], { strategy, context: SMALL, problem: filler("cjk", 9000) });
    expect([trial.exit.reason, trial.requests]).toEqual(["context_overflow", []]);
  });

  test("a server that refuses even the task alone ends it as context_overflow, each request being smaller", async () => {
    const trial = await run(() => OVERFLOW, { strategy, context: TIGHT });
    const caps = trial.requests.map((request) => request.max_output_tokens);
    expect(caps.every((cap, at) => at === 0 || cap < caps[at - 1]) && caps.length < 6).toBe(true);
    expect(trial.exit.reason).toBe("context_overflow");
  });

  test.each([[{}], [{ limit: 100_000 }]])(
    "with %j, it recovers under a window that it cannot read",
    async (context) => {
      const commands = reads(20);
      const trial = await play(strategy, commands, [], { context, server: { window: 12_000, hide_window: true } });
      expect([trial.of("start")[0].window, trial.commands, trial.exit.reason]).toEqual([null, commands, "submitted"]);
      expect(trial.of("compaction").length).toSatisfy((compactions) => compactions > 0 && compactions < 15);
    },
  );
});

describe("handoff", () => {
  test("leaves the system prompt, the task, the note and the last two actions", async () => {
    const trial = await play("handoff", ["print code 7000", "echo one", "echo two", "print prose 4000"], [], {
      context: { limit: 8000, threshold: 4200 },
    });
    const after = trial.requests[trial.requests.findIndex(isCompaction) + 1];
    expect(after.messages.slice(0, 2)).toEqual(trial.requests[0].messages);
    expect(after.messages).toHaveLength(3);
    expect(lastText(after)).toMatch(/Go on after scripted_step_4[\s\S]*ran echo two[\s\S]*the cache/);
    expect(lastText(after)).not.toContain("echo one");
  });

  test.each([
    [20_000, 10_000],
    [40_000, 23_616],
  ])("takes a window of %i from the server, and compacts at %i", async (window, threshold) => {
    const trial = await play("handoff", reads(20), [], { context: {}, server: { window } });
    const calls = trial.of("call");
    const before = calls[calls.findIndex((call) => call.purpose === "compaction") - 1];
    expect(threshold - before.estimate).toSatisfy((gap) => gap > 0 && gap < 1800);
    expect([trial.of("start")[0].window, trial.totals.overflows]).toEqual([window, 0]);
  });

  const UNUSABLE = [{ reasoning: "Hmm." }, { ...bash("ls"), text: "A note." }, { text: filler("prose", 90_000) }];

  test.each([...UNUSABLE, { text: '<tool_call>{"name": "bash"}</tool_call>' }])(
    "resamples a reply that is no note",
    async (reply) => {
      const trial = await play("handoff", reads(2), [reply, reply]);
      expect(trial.of("compaction")).toMatchObject([
        { text: "Go on after scripted_step_2.", rejections: { length: 2 } },
      ]);
      expect(trial.commands).toEqual(reads(2));
    },
  );

  test.each([[UNUSABLE], [[OVERFLOW, OVERFLOW, OVERFLOW]], [[OVERFLOW, UNUSABLE[0], UNUSABLE[0]]]])(
    "three failures end the trial cleanly",
    async (answers) => {
      const trial = await play("handoff", ["write a.py 1", ...reads(9)], [...answers], { context: TIGHT });
      expect(trial.exit).toMatchObject({ reason: "compaction_failed", patch: "a.py=1" });
      expect(trial.requests.filter(isCompaction)).toHaveLength(3);
    },
  );

  test("goes back to the last good history when its own request overflows", async () => {
    const trial = await play("handoff", reads(2), [OVERFLOW]);
    const [, good, refused, second] = trial.requests;
    expect(refused.messages).toHaveLength(good.messages.length + 3);
    expect(second.messages.slice(0, -1)).toEqual(good.messages);
    expect(trial.exit.reason).toBe("submitted");
  });

  test("an overflow below the threshold compacts, and the planned limit then holds again", async () => {
    const trial = await run([bash("ls"), OVERFLOW, { text: "A note." }, bash("ls")], {
      strategy: "handoff",
      context: TIGHT,
    });
    expect(trial.requests.map(isCompaction)).toEqual([false, false, true, false, false]);
    expect(trial.requests.at(-1).max_output_tokens).toBeGreaterThan(13_000);
  });

  test("a reply cut off near the limit is dropped, compacts, and is not malformed", async () => {
    const script = [bash("ls"), { text: filler("prose", 90_000) }, { text: "A note." }];
    const trial = await run(script, { strategy: "handoff", context: TIGHT, limits: { format_errors: 1 } });
    expect(trial.requests[2].messages.slice(0, -1)).toEqual(trial.requests[1].messages);
    expect([trial.of("compaction").length, trial.exit.reason]).toEqual([1, "submitted"]);
  });

  test("halves the cap on a step's outputs until the compaction fits with all of them", async () => {
    const trial = await play("handoff", [reads(8, 30_000)], [], { context: TIGHT });
    const outputs = trial.requests[1].messages.filter(({ role }) => role === "tool");
    expect(outputs.map(({ text }) => Math.round(text.length / 500) * 500)).toEqual(Array(8).fill(2500));
  });
});

describe("structured", () => {
  const fact = { op: "add_fact", text: "a.py is 1.", status: "observed", evidence: [1], files: ["/testbed/a.py"] };
  const withFact = (request) => {
    const next_action = JSON.parse(playCommands(request, []).text).operations.at(-1).next_action;
    return (...operations) => patchFor(request, ...operations, { op: "set_plan", plan: ["Go on."], next_action });
  };
  const sends =
    (...operations) =>
    (request) =>
      withFact(request)(...operations);

  test("shows 4,000 characters of an output, three quarters from its head, with the action's id", async () => {
    const trial = await play("structured", ["print prose 9000"], [], { context: TIGHT });
    const output = filler("prose", 9000);
    const notice = "[... 5000 of 9000 characters left out; 1 lines in all ...]";
    expect(lastText(trial.requests[1])).toBe(
      `[action 1]\n${output.slice(0, 3000)}\n${notice}\n${output.slice(-1000).trimEnd()}`,
    );
  });

  test("a rejected patch gets one retry with every error, then a handoff; the next compaction rebuilds", async () => {
    const constraint = { op: "add_constraint", text: "Keep the API.", reason: "It is public." };
    const bad = sends({ op: "remove", id: "f9" }, { ...fact, evidence: [99] });
    const commands = ["write a.py 1", ...reads(2), "write a.py 2", ...reads(4)];
    const trial = await play("structured", commands, [sends(constraint, fact), bad, bad, null, sends(fact)]);
    const asked = trial.requests.filter(isCompaction);
    expect(asked.map(asksForPatch)).toEqual([true, true, true, false, true]);
    expect(lastText(asked[2])).toMatch(/Operation 3 \(remove f9\).*\nOperation 4 .*99/);
    expect(asked[2].messages.slice(0, -1)).toEqual(asked[1].messages.slice(0, -1));
    const [first, second, third] = trial.of("compaction");
    expect(first.state).toMatchObject({ version: 1, facts: [{ status: "observed", files: ["a.py"] }] });
    expect(second).toMatchObject({ method: "handoff", fallback: true });
    expect(third.state).toMatchObject({
      version: 2,
      constraints: [{ text: "Keep the API." }],
      facts: [{ status: "stale" }],
    });
    expect(measure(trial.journal.events)).toMatchObject({
      compactions: 3,
      first_try: 2,
      fallbacks: 1,
      rebuilds: 1,
      revived_entries: 0,
    });
  });

  test("a fact goes stale with its file, and the action that changed the file revives it", async () => {
    const update = (evidence) => sends({ op: "update_fact", id: "f1", status: "verified", evidence, files: [] });
    const commands = ["write a.py 1", ...reads(2), "write a.py 2", ...reads(2)];
    const trial = await play("structured", commands, [sends(fact), update([3]), update([4])]);
    expect(lastText(trial.requests.filter(isCompaction)[1])).toContain("gone stale since: f1");
    expect(trial.of("compaction")[1].rejections).toEqual([expect.stringContaining("from action 4 or later")]);
    expect(measure(trial.journal.events)).toMatchObject({ stale_entries: 1, revived_entries: 1 });
  });

  test.each([
    [{ pattern: "echo t.o" }, /^action 2, command: echo two\naction 2, line 1: ran echo two$/],
    [{ pattern: "None" }, /^(action 1, line \d+: .{1,200}\n){50}There are more/],
    [{ action: 1 }, /^Lines 1-100 of \d+:(\n.*){100}$/],
    [{ action: 1, from_line: 7, lines: 2, pattern: null }, /^Lines 7-8 of \d+:\n.*\n.*$/],
    [{ action: 2, from_line: 7 }, /^Action 2 has only 2 lines/],
    [{ action: 9 }, /no such/],
    [{ pattern: "(" }, /Invalid regular expression/],
    [{ pattern: "^(=+)+x" }, /took too long/],
  ])("hist %j", async (input, expected) => {
    const script = [
      bash("print code 9000", "echo two", "print same 99"),
      { tool_calls: [{ name: "hist", arguments: input }] },
      submit(),
    ];
    const trial = await run(script, { strategy: "structured", context: TIGHT });
    expect(trial.of("action")[3].output).toMatch(expected);
    expect([trial.commands.length, measure(trial.journal.events).hist_calls]).toEqual([3, 1]);
  });
});

test("mask hides all but the last two outputs, keeps every reply, and calls no model", async () => {
  const trial = await play("mask", reads(4), [], { context: { limit: 12_000, threshold: 6000 } });
  const outputs = trial.requests.at(-1).messages.filter(({ role }) => role === "tool");
  expect(outputs.map(({ text }) => text === "[old output hidden]")).toEqual([true, true, false, false]);
  expect(trial.requests.some(isCompaction)).toBe(false);
});

test("repeated work is a command from before a compaction, rerun within ten actions on the same repository", () => {
  let id = 0;
  const action = (command, ...changes) => [
    { type: "action", id: ++id, command },
    { type: "files", changes },
  ];
  const compaction = { type: "compaction", rejections: [], stale: [], revived: [] };
  const events = [
    ...[action("cat a"), action("edit", {}), action("cat  b"), action("cat c"), compaction],
    ...[action("cat a"), action(" cat b"), action("cat a"), action(null), compaction],
    ...[action("cat a"), action("edit", {}), action("cat c")],
    ...Array.from({ length: 9 }, () => action("ls")),
  ].flat();
  expect(measure(events)).toMatchObject({ actions_after_compaction: 13, repeated_actions: 3 });
});
