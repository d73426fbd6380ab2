import { afterEach, describe, expect, test, vi } from "vitest";
import { isCompaction, playCommands } from "../../src/demo/model-server-script.ts";
import { Pause } from "../../src/formats/errors.ts";
import { SetAside } from "../../src/formats/evidence.ts";
import { costOf } from "../../src/formats/spend.ts";
import { bash, KEY, KINDS, PRICES, refusal, run, submit } from "../agent/support.ts";
import { arm, CHAT, caseOf, caseText, isProbe, raw, sent, spendOf, stepOf, stream, workingArm } from "./support.ts";

// Whose fault a failure is. Waits between retries are skipped.
vi.mock("node:timers/promises", () => ({ setTimeout: async () => {} }));
afterEach(() => vi.unstubAllEnvs());

const READS = Array.from({ length: 6 }, () => "print code 3900");
/** Plays `READS`, but gives `answer` to each request for which `strikes` holds. */
const striking = (strikes, answer) => (request) =>
  !isProbe(request) && strikes(request) ? answer : playCommands(request, READS);
const fromStep = (step, answer) => striking((request) => stepOf(request) >= step, answer);
const UNKNOWN = refusal(400, "Verboten (ref 81f3).");
const HALF_A_CALL = { type: "function_call", call_id: "c", name: "bash", arguments: '{"comm' };

function expectUnscored(trial, kind, words) {
  expect(trial.error).toBeInstanceOf(kind);
  expect(trial.error.message).toMatch(words);
  expect(trial.exit).toBeUndefined();
}

describe("a refusal that lasts", () => {
  test.each([
    ["in unknown words", UNKNOWN],
    ["by a firewall", { status: 403, body: "<html>Blocked</html>" }],
    ["in words that could be about a setting", refusal(422, "That text is not supported.")],
    ["in a stream", stream({ error: { type: "invalid_request_error", message: "Non." } })],
    ["by a policy, in a stream", stream({ type: "error", code: "bio_policy", message: "Non." })],
    ["as a finish reason", { text: "I", finish: "sensitive" }],
  ])("%s ends the trial as refused, with its patch, where other tasks are answered", async (_, answer) => {
    const script = (request) => (isProbe(request) || stepOf(request) === 0 ? bash("write a.py 1") : answer);
    const trial = await run(script, workingArm());
    expect(trial.exit).toMatchObject({ reason: "refused", patch: "a.py=1" });
    expect(trial.requests.map(isProbe)).toEqual([...Array(6).fill(false), true, false]);
    expect(spendOf(trial).confirmed).toBeCloseTo(costOf(trial.totals.usage, PRICES), 9);
  });

  test.each([refusal(400, "invalid_prompt"), { finish: "content_filter" }])(
    "by a filter (%j) is no overflow, however large",
    async (answer) => {
      expect((await run(fromStep(3, answer), workingArm(10))).exit.reason).toBe("refused");
    },
  );

  test.each([
    ["no other task has been answered", {}],
    ["only this task has been", { answered: { step: ["task-1"] }, largest: 100_000 }],
    ["others have had only their first request answered", { largest: 100_000, readable_at: 0 }],
  ])("is not scored where %s", async (_, facts) => {
    expectUnscored(await run(fromStep(1, UNKNOWN), arm(facts)), SetAside, /no other task.*\n.*Verboten/);
  });

  test("of a compaction is not scored until another task has had one answered", async () => {
    const settings = { strategy: "handoff", context: { limit: 10_000, threshold: 3500 } };
    expectUnscored(
      await run(striking(isCompaction, UNKNOWN), { ...settings, ...workingArm() }),
      SetAside,
      /a compaction/,
    );
    const shown = arm({ answered: { compaction: ["task-2"] }, largest: 100_000 });
    expect((await run(striking(isCompaction, UNKNOWN), { ...settings, ...shown })).exit.reason).toBe("refused");
  });

  test("pauses the run at the third task in doubt", async () => {
    expectUnscored(await run(fromStep(1, UNKNOWN), arm({ doubted: ["task-2", "task-3"] })), Pause, /Verboten/);
  });

  test("pauses where a tiny request is refused alike, though other tasks were answered before", async () => {
    let count = 0;
    const trial = await run(() => refusal(400, `Account suspended (ref a${count++}).`), workingArm());
    expectUnscored(trial, Pause, /even a tiny request.*\n.*suspended/);
  });

  test("of the way in which we correct a malformed reply is ours, and pauses", async () => {
    const script = (request) => (stepOf(request) > 0 ? UNKNOWN : { text: "Done." });
    expectUnscored(await run(script, workingArm()), Pause, /Verboten/);
  });

  test("until just before the tiny request is no refusal of the trial", async () => {
    const trial = await run(Array(5).fill(UNKNOWN), workingArm());
    expect([trial.of("probe").length, trial.exit.reason]).toEqual([1, "submitted"]);
  });

  test.each([refusal(503, "Down."), refusal(429, "Slow down.")])(
    "is not judged until the tiny request gets past %j",
    async (outage) => {
      const script = (request) => (isProbe(request) ? outage : stepOf(request) > 0 ? UNKNOWN : bash("ls"));
      const trial = await run(script, workingArm());
      expect([trial.error, trial.exit]).toEqual([expect.any(Error), undefined]);
      let probes = 0;
      const mended = await run(
        (request) => (isProbe(request) && probes++ > 0 ? bash("ls") : script(request)),
        workingArm(),
      );
      expect([probes, mended.exit.reason]).toEqual([2, "refused"]);
    },
  );

  test("in a stream may have been billed", async () => {
    const trial = await run([stream({ error: { code: "content_filter" } })]);
    expect(spendOf(trial).possibly_billed).toBe(trial.of("request")[0].worst_cost);
  });

  test.each([
    [refusal(402, "Nope."), Pause],
    [refusal(400, "ThrottlingException: Too many tokens, please wait."), SetAside],
    [refusal(498, "No capacity."), Error],
    [refusal(504, "Timed out while decoding the tool call."), Error],
    [stream({ error: { type: "server_error", message: "The safety service is down." } }), Error],
    [raw({ status: "incomplete", output: [HALF_A_CALL], usage: { input_tokens: 9000, output_tokens: 5 } }), Error],
    [raw({ status: "completed", output: [HALF_A_CALL] }), Error],
    [refusal(429, "Nope."), SetAside],
    [refusal(500, "Nope."), Error],
    [{ text: "Hm", finish: "network_error" }, Error],
    [{ finish: null, usage: { input: 0 } }, Error],
  ])("with %j is never scored", async (answer, kind) => {
    const trial = await run(fromStep(2, answer), workingArm(10));
    expect([trial.error.constructor, trial.exit]).toEqual([kind, undefined]);
  });
});

test("a reply that used up its cap is paid for once, whatever the server calls that", async () => {
  const trial = await run([{ text: "Hm", finish: "token_limit", usage: { output: 16_384 } }], CHAT);
  expect([trial.of("call_failed"), trial.of("call")[0].reply.cut_off]).toEqual([[], true]);
});

describe("an overflow", () => {
  const tooLong = (answer) => striking((request) => request.input_tokens > 4000, answer);
  const known = Object.values(caseOf("overflow-answers.json")).map((body) =>
    body.finish_reason ? { finish: body.finish_reason } : { status: 400, body },
  );

  test.each([
    ...known,
    refusal(400, "Zu lang: 4321 > 4000."),
    { finish: "no_room" },
    { status: 413, body: "<html>Request Entity Too Large</html>" },
  ])("as %j is recovered from, or ends the trial", async (answer) => {
    const ended = await run(tooLong(answer), { ...CHAT, ...workingArm(4000) });
    expect(ended.exit.reason).toBe("context_overflow");
    const recovered = await run(tooLong(answer), { ...CHAT, strategy: "handoff", ...workingArm(4000) });
    expect([recovered.commands, recovered.exit.reason]).toEqual([READS, "submitted"]);
    expect(recovered.of("probe").length).toBeLessThanOrEqual(1);
  });

  test.each([
    ["OpenAI", 400, { error: { message: "Input tokens exceed the configured limit of 272000 tokens." } }],
    ["OpenAI", 400, { error: { message: "Your input exceeds the context window of this model." } }],
    ["vLLM", 400, { object: "error", message: "This model's maximum context length is 4096 tokens." }],
    ["vLLM", 400, { message: "The prompt is longer than the maximum model length of 4096." }],
    ["SGLang", 400, { message: "The input (9 tokens) is longer than the model's context length (8 tokens)." }],
    ["llama.cpp", 500, { error: { message: "the request exceeds the available context size" } }],
    ["llama.cpp", 400, { error: { type: "exceed_context_size_error" } }],
    ["OpenRouter", 200, { error: { message: "Provider returned error", metadata: { raw: "prompt is too long" } } }],
    ["Anthropic", 413, { error: { type: "request_too_large" } }],
    ["Anthropic", 400, { error: { message: "input length and `max_tokens` exceed context limit" } }],
    ["Gemini", 400, [{ error: { message: "The input token count exceeds the maximum number of tokens allowed." } }]],
    ["LiteLLM", 400, { error: { message: "litellm.ContextWindowExceededError" } }],
  ])("in the words of %s needs no test", async (_, status, body) => {
    const trial = await run([{ status, body }]);
    expect(trial.of("call_failed")).toMatchObject([{ overflow: true, possibly_billed: false }]);
  });
});

test.each([
  ...Object.values(caseOf("bad-tool-call-errors.json")).map(([status, body]) => ({ status, body })),
  { finish: "MALFORMED_FUNCTION_CALL" },
])("the model's bad tool call, as %j, is a malformed reply", async (answer) => {
  const trial = await run(fromStep(1, answer), CHAT);
  expect([trial.requests.length, trial.exit.reason]).toEqual([4, "format_errors"]);
  expect(spendOf(trial)).toMatchObject({
    confirmed: expect.closeTo(costOf(trial.totals.usage, PRICES), 9),
    possibly_billed: 0,
  });
});

describe("a request above the limit of tokens a minute", () => {
  test.each([
    refusal(429, "Request too large for scripted on tokens per min (TPM): Limit 30000, Requested 45000."),
    refusal(429, "Over your token allowance. Limit: 30,000, requested: 45,000"),
    refusal(413, "Too big on tokens per minute: Limit 30000, Requested 45000."),
  ])("sets its trial aside at once, and holds no other up: %j", async (answer) => {
    const trial = await run(fromStep(1, answer));
    expectUnscored(trial, SetAside, /rate limit of OPENAI_API_KEY.*\n.*30,?000/);
    expect([trial.requests.length, trial.waits]).toEqual([2, []]);
  });

  test("in unknown words does so after a minute, in which the others go on", async () => {
    const trial = await run(fromStep(1, refusal(429, "Langsam.")));
    expectUnscored(trial, SetAside, /Langsam/);
    expect(trial.waits).toHaveLength(2);
  });

  test("is not what a limit on every request is taken for", async () => {
    const trial = await run(() => refusal(429, "Limit 30000, Used 29000, Requested 2000 tokens."));
    expectUnscored(trial, Pause, /keeps limiting/);
  });
});

test("Retry-After goes to the shared backoff, in each of its forms", async () => {
  const date = new Date(Date.now() + 600_000).toUTCString();
  const forms = [{ "retry-after": "7" }, { "retry-after-ms": "250", "retry-after": "1" }, { "retry-after": date }, {}];
  const script = [...forms.map((headers) => refusal(429, "Slow down.", headers)), refusal(503, "Busy.", forms[0])];
  const trial = await run(script, workingArm());
  expect(trial.waits).toEqual([7000, 250, expect.closeTo(590_000, -5), expect.closeTo(3500, -3.1), 7000]);
  expect([spendOf(trial).possibly_billed, trial.exit.reason]).toEqual([0, "submitted"]);
});

test.each([
  [refusal(401, `Incorrect API key provided: ${KEY}`), "OPENAI_API_KEY"],
  [{ status: 400, body: [{ error: { message: "API key not valid." } }] }, "OPENAI_API_KEY"],
  [{ status: 429, body: { error: { type: "insufficient_quota" } } }, "quota"],
  [refusal(402, "Insufficient Balance"), "quota"],
  [raw({ error: { message: "Insufficient credits.", code: 402 } }), "quota"],
  [refusal(404, "The model does not exist."), "model.name"],
  [{ status: 307, headers: { location: "/v1/elsewhere" } }, "OPENAI_BASE_URL"],
  [raw("<!doctype html>"), "OPENAI_BASE_URL"],
  [refusal(400, "Function tools with reasoning_effort are not supported."), "reasoning_effort"],
  [refusal(429, "Come back tomorrow.", { "retry-after": "86400" }), "tomorrow"],
])("%j pauses at once, and leaks no key", async (answer, words) => {
  const trial = await run(() => answer);
  expectUnscored(trial, Pause, words);
  expect(trial.requests).toHaveLength(1);
  expect(JSON.stringify([trial.journal.events, trial.error.stack, trial.error.cause])).not.toContain(KEY);
});

test("calls that may be billed stop at the trial's own limit, in every attempt, until the next run", async () => {
  const settings = { limits: { cost_per_task: 0.5 } };
  const lost = () => ({ ...bash("ls"), stream: "breaks" });
  const first = await run(lost, settings);
  expectUnscored(first, SetAside, /reaches limits.cost_per_task/);
  expect(spendOf(first).possibly_billed).toBeLessThan(0.5 + first.of("request")[0].worst_cost);
  const { events } = first.journal;
  expect((await run(lost, { ...settings, events })).requests).toEqual([]);
  const nextRun = await run([], { ...settings, events, ...arm({ since: Date.now() + 1 }) });
  expect(nextRun.exit.reason).toBe("submitted");
});

describe("a part of a request that a server refuses", () => {
  test.each([
    ["prompt_cache_key", "chat", 'Unknown name "prompt_cache_key": Cannot find field.'],
    ["max_completion_tokens", "chat", "Unrecognized request argument supplied: max_completion_tokens"],
    ["include", "responses", "Encrypted content is not supported with this model."],
    ["stream_options", "chat", "Extra inputs are not permitted: stream_options"],
    ["stream", "responses", "Your organization must be verified to stream this model."],
    ["cache_control", "messages", "Unknown field cache_control"],
  ])("is left out from then on: %s", async (field, api, message) => {
    const trial = await run([refusal(400, message), bash("ls")], { model: { api } });
    expect(trial.requests.map(({ body }) => body.includes(`"${field}":`))).toEqual([true, false, false]);
    expect(trial.requests.map((request) => request.max_output_tokens)).toEqual([16_384, 16_384, 16_384]);
  });

  test.each([caseOf("role-order-refusal.json"), { detail: "Reihenfolge!" }])(
    "is a user after a tool, with %j",
    async (body) => {
      const inOddOrder = ({ messages }) =>
        messages.some(({ role }, at) => role === "user" && messages[at - 1].role === "tool");
      const settings = { ...CHAT, strategy: "handoff", context: { limit: 10_000, threshold: 3500 } };
      const trial = await run(striking(inOddOrder, { status: 400, body }), settings);
      expect([trial.commands, trial.of("call_failed").length]).toEqual([READS, 1]);
      expect(trial.of("compaction").length).toBeGreaterThan(1);
    },
  );
});

describe("a server that cuts the prompt", () => {
  const cutAt = (window, commands) => (request) => ({
    ...playCommands(request, commands),
    usage: { input: Math.min(window, request.input_tokens), cached_input: 0 },
  });

  test.each([
    ["at once", ["print code 19000"], 2048],
    ["step by step", Array(40).fill("print prose 900"), 4096],
  ])("%s pauses the run and names the window, and the trial starts again", async (_, commands, window) => {
    const cut = await run(cutAt(window, [...commands, ...commands]), CHAT);
    expectUnscored(cut, Pause, `window of about ${window} tokens`);
    expect(spendOf(cut).confirmed).toBeCloseTo(costOf(cut.totals.usage, PRICES), 9);
    const mended = await run([submit()], { ...CHAT, events: cut.journal.events });
    expect([sent(mended, 0).messages.length, mended.exit.reason]).toEqual([2, "submitted"]);
  });

  test.each(KINDS)("is not seen in a real tokenizer's count of %s", async (kind) => {
    const { countTokens } = await import("gpt-tokenizer/encoding/o200k_base");
    const script = (request) => playCommands(request, [`print ${kind} 9000`, `print ${kind} 9000`]);
    expect((await run(script, CHAT, { count: (text) => countTokens(text) })).exit.reason).toBe("submitted");
  });
});

describe("a server that leaves every tool call as text", () => {
  const asText = () => ({ text: caseText("tool-call-as-text.txt") });

  test.each([{}, { steps: 2 }])(
    "is named, with the limits %j, and its replies are dropped once it is mended",
    async (limits) => {
      const broken = await run(asText, { limits, ...arm() });
      expectUnscored(broken, SetAside, /left the call as text.*parser/);
      const mended = await run([bash("ls")], { events: broken.journal.events, ...arm({ since: Date.now() + 1 }) });
      expect([mended.of("restart").length, mended.exit.reason]).toEqual([1, "submitted"]);
    },
  );

  test("is not what one trial's bad replies are taken for, once another has made a call", async () => {
    const first = await run(asText, arm());
    const judged = await run([], { events: first.journal.events, ...arm({ readable_at: Date.now() + 1 }) });
    expect([judged.requests, judged.exit.reason]).toEqual([[], "format_errors"]);
  });
});
