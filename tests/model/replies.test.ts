import fc from "fast-check";
import { afterEach, describe, expect, test, vi } from "vitest";
import { framesOf, WRITERS } from "../../src/demo/model-server-replies.ts";
import { JournalEvent } from "../../src/formats/journal.ts";
import { costOf, worstCostOf } from "../../src/formats/spend.ts";
import { solve } from "../../worker/agents/solve.ts";
import { APIS as CLIENTS } from "../../worker/model/encode.ts";
import { receive } from "../../worker/model/receive.ts";
import { bash, memoryTrial, PRICES, run } from "../agent/support.ts";
import { APIS, CHAT, caseOf, chatReply, LS, raw, sent, serveHttp, stream } from "./support.ts";

// What each provider's replies hold, and what they cost.

vi.mock("node:timers/promises", () => ({ setTimeout: async () => {} }));
afterEach(() => vi.unstubAllEnvs());

const deltas = (...parts) =>
  stream(
    ...parts.map((delta) => ({ choices: [{ delta }] })),
    { choices: [{ delta: {}, finish_reason: "tool_calls" }] },
    "[DONE]",
  );

describe("reasoning goes back as it came", () => {
  const signed = { type: "thinking", thinking: "Look first.", signature: "SIG" };

  test.each([
    ["DeepSeek", { reasoning_content: "" }],
    ["vLLM", { reasoning: "Look first." }],
    ["OpenRouter", { reasoning: "Look.", reasoning_details: [{ type: "reasoning.encrypted", data: "AAA" }] }],
    ["LiteLLM", { reasoning_content: "Look first.", thinking_blocks: [signed] }],
    ["Gemini", { tool_calls: [{ ...LS, extra_content: { google: { thought_signature: "BBB" } } }] }],
  ])("from %s, whole or streamed", async (_, fields) => {
    const message = { role: "assistant", content: null, tool_calls: [LS], ...fields };
    for (const answer of [chatReply({}, message), deltas(message)]) {
      expect(sent(await run([answer], CHAT), 1).messages[2]).toEqual(message);
    }
  });

  test.each([
    ["thinking_blocks", "thinking", { type: "thinking" }, ""],
    ["thinking_blocks", "thinking", { type: "thinking" }, "Look first."],
    ["reasoning_details", "text", { type: "reasoning.text", index: 0 }, ""],
  ])("from fragments of %s, as whole signed blocks", async (list, field, kind, besideSignature) => {
    const parts = [
      { [field]: "Look " },
      { [field]: "first." },
      { [field]: besideSignature, signature: "SIG" },
      { [field]: "Then." },
    ];
    const answer = deltas(...parts.map((part) => ({ [list]: [{ ...kind, ...part }] })), { tool_calls: [LS] });
    expect(sent(await run([answer], CHAT), 1).messages[2][list]).toEqual([
      { ...kind, [field]: "Look first.", signature: "SIG" },
      { ...kind, [field]: "Then." },
    ]);
  });

  test("from Messages, with each block in its place", async () => {
    const content = [
      signed,
      { type: "text", text: "First." },
      { type: "redacted_thinking", data: "CCC" },
      { type: "tool_use", id: "c1", name: "bash", input: { command: "ls" } },
      { type: "thinking", thinking: "", signature: "HIDDEN" },
    ];
    const replies = [
      { content, stop_reason: "tool_use" },
      { content: [{ type: "tool_use", id: "c2", name: "submit", input: {} }], stop_reason: "tool_use" },
    ];
    const bodies = [];
    await using _ = await serveHttp(({ body }, response) =>
      response.end(JSON.stringify(replies[bodies.push(JSON.parse(body)) - 1])),
    );
    await solve(memoryTrial({ model: { api: "messages" } }));
    expect(bodies[1].messages[1]).toEqual({ role: "assistant", content });
  });

  test("from Responses, with each item's order and phase, and its text stored once", async () => {
    const said = (id, phase, text) => {
      const content = [{ type: "output_text", text, annotations: [] }];
      return { type: "message", id, phase, role: "assistant", status: "completed", content };
    };
    const output = [
      { type: "reasoning", id: "rs_1", summary: [], encrypted_content: "CCC" },
      said("m1", "commentary", "First words."),
      { type: "function_call", id: "fc_1", call_id: "c1", ...LS.function },
      said("m2", "final_answer", "Last words."),
    ];
    const trial = await run([raw({ object: "response", output })]);
    expect(sent(trial, 1).input.slice(2, 6)).toEqual(output);
    expect(sent(trial, 1)).toMatchObject({ store: false, include: ["reasoning.encrypted_content"] });
    expect(JSON.stringify(trial.journal.events).match(/First words/g)).toHaveLength(1);
  });
});

describe("Chat's streamed tool calls are told apart", () => {
  const call = (fields, name, input) => ({ tool_calls: [{ ...fields, function: { name, arguments: input } }] });
  const [a, b] = ['{"command":"a"}', '{"command":"b"}'];

  test.each([
    [
      "in turns",
      [
        call({ index: 0, id: "1" }, "bash", '{"command"'),
        call({ index: 1, id: "2" }, "bash", b),
        call({ index: 0 }, null, ':"a"}'),
      ],
    ],
    [
      "with no index",
      [call({ id: "1" }, "bash", a), call({ id: "2" }, "bash", '{"command"'), call({}, undefined, ':"b"}')],
    ],
    ["with one index and one id", [call({ index: 0, id: "1" }, "bash", a), call({ index: 0, id: "1" }, "bash", b)]],
    [
      "with the name in every part",
      [
        call({ index: 0, id: "1" }, "bash", '{"command"'),
        call({ index: 0, id: "" }, "bash", ':"a"}'),
        call({ index: 1 }, "bash", b),
      ],
    ],
  ])("%s", async (_, parts) => {
    expect((await run([deltas(...parts)], CHAT)).commands).toEqual(["a", "b"]);
  });
});

describe("a call's cost", () => {
  const counts = (more) => ({ prompt_tokens: 100_000, completion_tokens: 100, ...more });

  test.each([
    ...Object.values(caseOf("usages.json")),
    { dollars: 0.078, usage: counts({ cached_tokens: 90_000 }) },
    { dollars: 0.078, usage: counts({ cacheReadInputTokens: 90_000, uncached_tokens: 95_000 }) },
    { dollars: 0.492, usage: counts({ details: { tokens_written_to_cache: 90_000 } }) },
    { dollars: 0.078, usage: counts({ prompt_tokens: 10_000, cache_read_input_tokens: 90_000 }) },
    { dollars: 0.406, usage: counts({ cache_read_input_tokens: 10_000, total_tokens: 110_100 }) },
    { dollars: 0.602, usage: counts({ thoughts_token_count: 10_000 }) },
    { dollars: 0.402, usage: counts({ completion_tokens_details: { reasoning_tokens: 60 }, total_tokens: 100_100 }) },
    { dollars: 0.602, usage: { prompt_tokens: 100_000, total_tokens: 110_100 } },
    { dollars: 0.402, usage: { prompt_tokens: 0, completion_tokens: 0, input_tokens: 100_000, output_tokens: 100 } },
    { dollars: null, usage: counts({ completion_tokens: "many" }) },
    { dollars: null, usage: { prompt_tokens: 0, completion_tokens: 0 } },
  ])("is $dollars for $usage", async ({ dollars, usage }) => {
    const [call] = (await run([chatReply({ usage })], CHAT)).of("call");
    expect(call.cost).toEqual(dollars === null ? null : expect.closeTo(dollars, 9));
  });

  test("counts the cache once where Messages gives Chat's counts too", async () => {
    const usage = counts({ input_tokens: 10_000, output_tokens: 100, cache_read_input_tokens: 90_000 });
    const content = [{ type: "tool_use", id: "c1", name: "bash", input: { command: "ls" } }];
    const trial = await run([raw({ content, stop_reason: "tool_use", usage })], { model: { api: "messages" } });
    expect(trial.of("call")[0].cost).toBeCloseTo(0.078, 9);
  });

  test("is that of a stream's last real count", async () => {
    const answer = stream(
      { choices: [{ delta: { tool_calls: [LS] }, usage: counts({ completion_tokens: 1 }) }] },
      { choices: [{ delta: {}, finish_reason: "tool_calls", usage: counts() }] },
      { choices: [], usage: { prompt_tokens: 0, completion_tokens: 0 } },
      "[DONE]",
    );
    expect((await run([answer], CHAT)).of("call")[0].cost).toBeCloseTo(0.402, 9);
  });

  test("is that of its tier, and the worst case allows for every tier within reach", async () => {
    const prices = { ...PRICES, tiers: [{ above: 2000, input: 8, cached_input: 0.8, cache_write: 10, output: 30 }] };
    const usage = (input) => ({ input, cached_input: 1000, cache_write: 0, output: 100, reasoning: 0 });
    expect([costOf(usage(2000), prices), costOf(usage(2001), prices)]).toEqual([0.0064, 0.011808]);
    expect([worstCostOf(2000, 100, prices), worstCostOf(2001, 100, prices)]).toEqual([0.012, 0.02301]);
    const trial = await run([bash("print code 19000")], { model: { prices, max_output_tokens: 20 } });
    const last = trial.of("call").at(-1);
    expect(last.cost).toBeCloseTo((last.usage.input * 8 + last.usage.output * 30) / 1e6, 9);
    expect(last.reserved).toBeGreaterThan(last.cost);
  });
});

test("who answered, and what a gateway charged, is journalled", async () => {
  const usage = { prompt_tokens: 9, completion_tokens: 1, cost: 0.25 };
  const trial = await run([chatReply({ model: "m-2", provider: "Fireworks", service_tier: "flex", usage })], CHAT);
  expect(trial.of("call")[0].served).toEqual({ model: "m-2", host: "Fireworks", tier: "flex", charge: 0.25 });
});

test("Claude behind an alias is known by its usage, and is cached from then on", async () => {
  const usage = { prompt_tokens: 900, completion_tokens: 1, cache_creation_input_tokens: 0 };
  const trial = await run([chatReply({ usage })], CHAT);
  expect(trial.requests.map(({ marks }) => marks.length > 0)).toEqual([false, true]);
});

test.each([
  ["a reply", 200, '{"padding": "', "16 MiB"],
  ["an event", 200, 'data: {"padding": "', "16 MiB"],
  ["an error", 500, "Sorry: ", "Sorry"],
])("%s that goes on past its limit is dropped there", async (_, status, opening, words) => {
  let requests = 0;
  await using _server = await serveHttp((_, response) => {
    if (requests++ > 0) response.writeHead(402).end();
    else response.writeHead(status).write(opening + "x".repeat(status === 200 ? 17 * 2 ** 20 : 70_000));
  });
  const trial = memoryTrial(CHAT);
  await expect(solve(trial)).rejects.toThrow("quota");
  expect(trial.of("call_failed")[0].message).toContain(words);
});

test("a reply may come in 16,000 fragments", async () => {
  const trial = await run([{ ...bash("ls"), text: "x".repeat(16_000) }], CHAT, { fragment: 1 });
  expect(trial.of("call")[0].reply.text).toHaveLength(16_000);
});

test.each(APIS)(
  "a stream of %s with damaged events either fails, or gives a reply that can be journalled",
  async (api) => {
    const usage = { input: 90, cached_input: 40, cache_write: 10, output: 7, reasoning: 2 };
    const said = { text: "Look.", reasoning: "Hmm.", tool_calls: [{ id: "c", ...LS.function }], cut_off: false };
    const sound = WRITERS[api]({ ...said, id: "1", model: "m", usage, fragment: 9 }).events();
    const key = fc.constantFrom("__proto__", "constructor", "content", "tool_calls", "index", "type");
    const junk = fc.oneof(
      fc.jsonValue({ maxDepth: 1 }),
      fc.dictionary(key, fc.jsonValue({ maxDepth: 1 }), { maxKeys: 2 }),
    );
    /** Puts `value` in place of the value at the `position` in the JSON of `event`. */
    function damaged(event, position, value) {
      let values = 0;
      JSON.stringify(event, (_, inner) => ++values && inner);
      let left = position % values;
      return JSON.stringify(event, (_, inner) => (left-- === 0 ? value : inner));
    }
    const endings = new Set();
    const damages = fc.array(fc.tuple(fc.nat(sound.length - 1), fc.nat(), junk), { minLength: 1, maxLength: 3 });
    const property = fc.asyncProperty(damages, async (list) => {
      const events = [...sound];
      for (const [at, position, value] of list) events[at] = damaged(sound[at], position, value);
      const decoded = await receive(new Response(stream(...events).body), CLIENTS[api].assemble(), String)
        .then(({ whole }) => CLIENTS[api].decode(whole))
        .catch(() => undefined);
      endings.add(typeof decoded);
      if (!decoded) return;
      const { reply, ...rest } = decoded;
      const event = { type: "call", at: 0, purpose: "agent", cost: 0, estimate: 0, ms: 0, ...rest };
      JournalEvent.parse({ ...event, reply: { ...reply, cut_off: false } });
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
    expect([endings.size, Object.keys(Object.prototype)]).toEqual([2, []]);
  },
);

test.each(APIS)("a stream of %s reads the same however it is split, and not at all if it is cut short", async (api) => {
  const words = fc.string({ unit: "grapheme", maxLength: 30 });
  const call = fc.record({
    id: fc.uuid(),
    name: fc.constant("bash"),
    arguments: words.map((command) => JSON.stringify({ command })),
  });
  const usage = { input: 90, cached_input: 40, cache_write: 10, output: 7, reasoning: 2 };
  const replies = fc.record({
    text: words,
    reasoning: words,
    tool_calls: fc.array(call, { maxLength: 3 }),
    fragment: fc.integer({ min: 1, max: 9 }),
  });
  async function read(bytes, size) {
    const parts = Array.from({ length: Math.ceil(bytes.length / size) }, (_, at) =>
      bytes.subarray(at * size, (at + 1) * size),
    );
    return CLIENTS[api].decode(
      (await receive(new Response(ReadableStream.from(parts)), CLIENTS[api].assemble(), String)).whole,
    );
  }
  const property = fc.asyncProperty(
    replies,
    fc.integer({ min: 1, max: 300 }),
    fc.nat(),
    fc.constantFrom("\n", "\r\n"),
    async (reply, size, cut, lineEnd) => {
      const { whole, events } = WRITERS[api]({ ...reply, id: "1", model: "m", cut_off: false, usage });
      const bytes = Buffer.from(`\n: ping\n\n${framesOf(events()).join("")}`.replaceAll("\n", lineEnd));
      const expected = CLIENTS[api].decode(JSON.parse(JSON.stringify(whole)));
      expect(await read(bytes, size)).toEqual(expected);
      expect(await read(bytes.subarray(0, cut % bytes.length), size).catch(() => expected)).toEqual(expected);
    },
  );
  await fc.assert(property, { seed: 1, numRuns: 60 });
});
