import { afterEach, describe, expect, test, vi } from "vitest";
import { isCompaction, playCommands } from "../../src/demo/model-server-script.ts";
import { measure } from "../../src/formats/measures.ts";
import { costOf } from "../../src/formats/spend.ts";
import { solve } from "../../worker/agents/solve.ts";
import { callFor } from "../../worker/model/encode.ts";
import { MeteredCalls } from "../../worker/model/metered-call.ts";
import { probeRequest } from "../../worker/model/probe.ts";
import { bash, KEY, memoryTrial, PRICES, refusal, run, serve, submit } from "../agent/support.ts";
import { APIS, raw, sent, spendOf, stream, typesOf } from "./support.ts";

// What every API's client must do, whichever it is.

// Waits between retries are skipped.
vi.mock("node:timers/promises", () => ({ setTimeout: async () => {} }));
afterEach(() => vi.unstubAllEnvs());

const RETRIED = ["start", "request", "call_failed", "request", "call", "exit"];
const READS = Array.from({ length: 6 }, () => "print code 3900");

describe.each(APIS)("%s", (api) => {
  const play = (script, { model, ...settings } = {}, options = {}) =>
    run(script, { ...settings, model: { api, ...model } }, options);

  test("a stream gives the journal that a whole reply gives, and the server's bill", async () => {
    const script = [
      { ...bash("echo é😀", "ls"), text: "Zwei Schritte: 缓存", reasoning: "Look first." },
      bash("print code 9000"),
      bash("ls"),
    ];
    const streamed = await play(script, {}, { fragment: 1 });
    vi.stubEnv("SWETRIAL_STREAM", "off");
    const whole = await play(script);
    expect([sent(streamed, 0).stream, sent(whole, 0).stream]).toEqual([true, undefined]);
    const calls = (trial) => trial.of("call").map(({ reply, usage, cost, served }) => ({ reply, usage, cost, served }));
    expect(calls(streamed)).toEqual(calls(whole));
    expect(typesOf(streamed)).toEqual(typesOf(whole));
    expect(streamed.commands).toEqual(["echo é😀", "ls", "print code 9000", "ls"]);
    expect(streamed.of("call")[0]).toMatchObject({
      reply: { text: "Zwei Schritte: 缓存" },
      served: { model: "scripted" },
    });
    expect(streamed.requests[1].pieces.join()).toContain("Look first.");
    expect(streamed.totals.usage.cached_input).toBeGreaterThan(2000);
    expect(spendOf(streamed)).toMatchObject({
      confirmed: expect.closeTo(costOf(streamed.totals.usage, PRICES), 9),
      in_flight: 0,
    });
    for (const { cost, reserved } of streamed.of("call")) expect(cost).toBeLessThan(reserved);
  });

  test("the plan's settings and extra_body are in every request", async () => {
    const model = {
      reasoning_effort: "high",
      temperature: 1,
      extra_body: { top_p: 0.95, reasoning: { summary: "auto" } },
    };
    const trial = await play([bash("ls")], { model });
    const effort = {
      responses: { reasoning: { effort: "high", summary: "auto" } },
      chat: { reasoning_effort: "high" },
      messages: { thinking: { type: "adaptive" }, output_config: { effort: "high" } },
    };
    for (const index of [0, 1])
      expect(sent(trial, index)).toMatchObject({ temperature: 1, top_p: 0.95, ...effort[api] });
    expect(trial.requests[0].max_output_tokens).toBe(16_384);
  });

  test.each([
    ["a 500", { status: 500 }, false],
    ["a 503", { status: 503, body: "<html>busy</html>" }, false],
    ["a gateway's timeout", { status: 504 }, true],
    ["a dropped connection", { ...bash("ls"), drop: true }, true],
    ["a stream that breaks", { ...bash("ls"), stream: "breaks" }, true],
    ["a stream that ends early", { ...bash("ls"), stream: "ends" }, true],
    ["an error in a stream", stream({ type: "error", error: { type: "overloaded_error" } }), true],
    ["an error under status 200", raw({ error: { message: "Upstream timed out." } }), true],
    ["a rate limit under status 200", raw({ error: { message: "Provider returned error", code: 429 } }), false],
    ["half a reply", raw('{"output": ['), true],
    ["no body", raw(""), true],
    ["a reply of another shape", raw({ hello: 1 }), true],
    ["a reply nested 65 deep", raw({ more: JSON.parse("[".repeat(64) + "]".repeat(64)) }), true],
    ["an empty reply with no reason and no usage", { finish: null, usage: { input: 0 } }, false],
    ["an empty reply that the server says it finished, with no usage", { usage: { input: 0 } }, false],
    ["a gateway's notice, counted as no tokens", { text: "Busy.", usage: { input: 0, output: 0 } }, true],
    ["a reply that ends in network_error", { text: "Let me", finish: "network_error" }, false],
    ["a whole call that ends in abort", { ...bash("rm x"), finish: "abort" }, false],
    ["a text that ends for a reason that we do not know", { text: "Let me", finish: "gpu_fell_over" }, false],
    ["half a call that ends so", { tool_calls: [{ name: "bash", arguments: '{"comm' }], finish: "evicted" }, false],
    ["a refusal that we do not know", refusal(400, "Hiccup 17."), false],
    ["a filter that strikes at random", refusal(400, "invalid_prompt"), false],
  ])("%s is sent again, and never reaches the agent", async (_, answer, possibly_billed) => {
    const trial = await play([answer]);
    expect(typesOf(trial)).toEqual(RETRIED);
    expect(trial.of("call_failed")).toMatchObject([{ overflow: false, possibly_billed }]);
    expect(trial.requests[1].body).toBe(trial.requests[0].body);
    const { confirmed, possibly_billed: lost } = spendOf(trial);
    if (possibly_billed) expect(lost).toBe(trial.of("request")[0].worst_cost);
    else expect(confirmed).toBeCloseTo(costOf(trial.totals.usage, PRICES), 9);
  });

  test("a stream that stalls is a lost call", async () => {
    vi.stubEnv("SWETRIAL_STALL_SECONDS", "0.5");
    const trial = await play([{ ...bash("ls"), stream: "stalls" }]);
    expect(trial.of("call_failed")[0]).toMatchObject({
      possibly_billed: true,
      message: expect.stringContaining("fell silent"),
    });
    expect([trial.commands, trial.exit.reason]).toEqual([[], "submitted"]);
  });

  test("what the model generated and ended, normally or at the cap, is its own", async () => {
    const script = [{ text: "Done?" }, { usage: { output: 1 } }, { text: "word ".repeat(400) }];
    const trial = await play(script, { model: { max_output_tokens: 100 } });
    expect(trial.of("call").map(({ reply }) => reply.cut_off)).toEqual([false, false, true]);
    expect([trial.of("call_failed"), trial.exit.reason]).toEqual([[], "format_errors"]);
  });

  test("a reply that fills its cap is cut off, though the server calls it complete", async () => {
    const trial = await play([{ text: "word ".repeat(400), finish: "completed" }], {
      model: { max_output_tokens: 100 },
    });
    expect(trial.of("call")[0].reply.cut_off).toBe(true);
  });

  test("a server with a word of its own for a normal ending can be used", async () => {
    const trial = await play([
      { ...bash("ls"), finish: "ALL_DONE" },
      { text: "Hm.", finish: "ALL_DONE" },
    ]);
    expect([trial.of("call_failed"), trial.commands, trial.exit.reason]).toEqual([[], ["ls"], "submitted"]);
  });

  test("tool-call ids that are empty or repeat are made unique", async () => {
    const withId = (id) => ({ tool_calls: bash("a", "b").tool_calls.map((call) => ({ ...call, id })) });
    const trial = await play([withId(""), withId("call_0"), withId("call_0")]);
    const ids = trial.requests[3].messages.flatMap(({ tool_calls }) => tool_calls.map(({ id }) => id));
    expect(new Set(ids).size).toBe(6);
    expect(trial.of("action").map(({ tool_call }) => tool_call)).toEqual(ids);
    for (const id of ids) expect(id).toMatch(/^([a-z0-9]{9}|call_0)$/);
  });

  test("a key that a server echoes, even letter by letter, is not stored", async () => {
    const trial = await play([{ ...bash(`echo ${KEY}`), text: KEY }], {}, { fragment: 1 });
    expect(trial.commands).toEqual(["echo [key]"]);
    expect(JSON.stringify(trial.journal.events)).not.toContain(KEY);
  });

  test("nor is it in the fragments that the relay would hand on", async () => {
    await using _ = await serve([{ text: KEY }], { fragment: 1 });
    const trial = memoryTrial({ model: { api } });
    const { raw: handedOn } = await new MeteredCalls(trial).send(callFor(probeRequest(100), trial));
    const fragments = [...handedOn.matchAll(/"(?:delta|content|text)":"(.*?)"/g)].map(([, fragment]) => fragment);
    expect(fragments.join("")).toBe("[key]");
  });

  test.each(["none", "handoff", "structured", "mask"])(
    "Claude is cached under %s, compactions included",
    async (strategy) => {
      const context = strategy === "none" ? {} : { limit: 10_000, threshold: 5000 };
      const script = (request) => ({ ...playCommands(request, READS), reasoning: "Think." });
      const trial = await play(script, { strategy, context, model: { name: "scripted-claude" } });
      expect([trial.commands, trial.exit.reason, trial.of("call_failed")]).toEqual([READS, "submitted", []]);
      const { usage, compactions } = measure(trial.journal.events);
      expect(compactions > 0).toBe(strategy !== "none");
      expect(usage.agent.cached_input).toBeGreaterThan(usage.agent.input / 3);
      expect(usage.compaction.cached_input).toBeGreaterThanOrEqual(usage.compaction.input / 3);
      expect(spendOf(trial).confirmed).toBeCloseTo(costOf(trial.totals.usage, PRICES), 9);
    },
  );

  test("a structured compaction has the steps' cached prefix", async () => {
    const name = api === "messages" ? "scripted-claude" : "scripted";
    const settings = { strategy: "structured", context: { limit: 10_000, threshold: 5000 }, model: { name } };
    const trial = await play((request) => playCommands(request, READS), settings);
    const index = trial.requests.findIndex(isCompaction);
    expect(trial.of("call")[index].usage.cached_input).toBe(trial.requests[index - 1].input_tokens);
  });

  test("a resumed trial sends the request that was due", async () => {
    const script = (request) => ({ ...playCommands(request, ["ls", "pwd"]), reasoning: "Think." });
    const whole = await play(script);
    const cut = whole.journal.events.findLastIndex(({ type }) => type === "request");
    const resumed = await play(script, { events: whole.journal.events.slice(0, cut) });
    expect(resumed.requests.map(({ body }) => body)).toEqual([whole.requests.at(-1).body]);
  });

  test("calls may overlap, and each frees only its own reservation", async () => {
    const held = [];
    await using server = await serve(() => new Promise((resolve) => held.push(resolve)));
    const trial = memoryTrial({ model: { api } });
    const calls = new MeteredCalls(trial);
    const outcomes = [100, 2000, 30_000].map((cap) => calls.send(callFor(probeRequest(cap), trial)));
    await vi.waitUntil(() => held.length === 3, 30_000);
    const answer = (cap) => held[server.requests.findIndex((request) => request.max_output_tokens === cap)](submit());
    answer(2000);
    expect((await outcomes[1]).raw).toMatch(/^(event|data): /);
    const [first, , third] = trial.of("request").map(({ worst_cost }) => worst_cost);
    expect(spendOf(trial)).toMatchObject({ in_flight: expect.closeTo(first + third, 9), possibly_billed: 0 });
    for (const cap of [30_000, 100]) answer(cap);
    await Promise.all(outcomes);
    const confirmed = expect.closeTo(costOf(server.totals.usage, PRICES), 9);
    expect(spendOf(trial)).toEqual({ confirmed, possibly_billed: 0, in_flight: 0, unpriced_calls: 0 });
  });

  test("an output cap above the server's window is lowered, and not scored as an overflow", async () => {
    const trial = await play([bash("ls")], {}, { window: 8192 });
    expect(trial.requests.map((request) => request.max_output_tokens)).toEqual([4096, 4096]);
    expect(trial.exit.reason).toBe("submitted");
  });
});

test.each(["", "/", "/v1", "/v1/"])("Anthropic's address may end in %j, and it gets no other key", async (end) => {
  await using server = await serve([], { key: KEY });
  vi.stubEnv("ANTHROPIC_API_KEY", KEY);
  vi.stubEnv("OPENAI_CUSTOM_HEADERS", "X.Token: for OpenAI alone");
  vi.stubEnv("ANTHROPIC_AUTH_TOKEN", "someone-else's");
  vi.stubEnv("ANTHROPIC_BASE_URL", server.url.replace("/v1", end));
  for (const api of ["messages", "chat"]) await solve(memoryTrial({ model: { provider: "anthropic", api } }));
  const [{ headers }, chat] = server.requests;
  expect([headers["x-api-key"], headers.authorization]).toEqual([KEY, `Bearer ${KEY}`]);
  // The next version refuses a temperature.
  expect(headers).toMatchObject({ "anthropic-version": "2023-06-01", "content-type": "application/json" });
  expect([chat.api, chat.headers["x.token"]]).toEqual(["chat", undefined]);
});

test("Claude's compaction forbids tools only once it has called one, since that loses the cache", async () => {
  const script = (request) =>
    isCompaction(request) && request.tool_choice !== "none" ? bash("ls") : playCommands(request, READS);
  const trial = await run(script, {
    strategy: "handoff",
    context: { limit: 10_000, threshold: 3500 },
    model: { api: "messages", name: "scripted-claude" },
  });
  expect(
    trial.requests
      .filter(isCompaction)
      .map(({ tool_choice }) => tool_choice)
      .slice(0, 3),
  ).toEqual(["auto", "none", "none"]);
  expect(trial.commands).toEqual(READS);
});

test("a model that the SDK holds to be deprecated prints no warning at each call", async () => {
  using warn = vi.spyOn(console, "warn");
  const { DEPRECATED_MODELS } = await import("../../node_modules/@anthropic-ai/sdk/internal/data.mjs");
  const trial = await run([], { model: { api: "messages", name: Object.keys(DEPRECATED_MODELS)[0] } });
  expect([trial.exit.reason, warn.mock.calls]).toEqual(["submitted", []]);
});

test("a budget for thinking stays below an output cap that the window has lowered", async () => {
  const model = { api: "messages", extra_body: { thinking: { type: "enabled", budget_tokens: 8000 } } };
  const trial = await run([], { model }, { window: 8192 });
  expect(sent(trial, 0)).toMatchObject({ max_tokens: 4096, thinking: { type: "enabled", budget_tokens: 3072 } });
});
