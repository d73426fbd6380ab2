import { once } from "node:events";
import { createServer } from "node:http";
import { UnrecoverableError } from "bullmq";
import { describe, expect, test, vi } from "vitest";
import { Pause } from "../../src/formats/errors.ts";
import { solve } from "../../worker/agents/solve.ts";
import { checkModel, discoverWindow } from "../../worker/model/discovery.ts";
import { bash, KEY, memoryTrial, refusal, run, serve } from "../agent/support.ts";

// Waits between retries are skipped.
vi.mock("node:timers/promises", () => ({ setTimeout: async () => {} }));

const CHAT = { model: { api: "chat" } };
const sent = (trial, index) => JSON.parse(trial.requests[index].body);
const raw = (body) => ({ status: 200, body });
const emptyReply = (status, finish_reason) => ({ status, output: [], choices: [{ finish_reason, message: {} }] });

describe("reasoning goes back as it came", () => {
  const call = { id: "c1", type: "function", function: { name: "bash", arguments: '{"command":"ls"}' } };

  test.each([
    ["DeepSeek", { reasoning_content: "" }],
    ["vLLM", { reasoning: "Look first." }],
    ["OpenRouter", { reasoning: "Look.", reasoning_details: [{ type: "reasoning.encrypted", data: "AAA" }] }],
    ["Gemini", { tool_calls: [{ ...call, extra_content: { google: { thought_signature: "BBB" } } }] }],
  ])("from %s", async (_, fields) => {
    const message = { role: "assistant", content: null, tool_calls: [call], ...fields };
    const trial = await run([raw({ choices: [{ message, finish_reason: "tool_calls" }] })], CHAT);
    expect(sent(trial, 1).messages[2]).toEqual(message);
  });

  test("from Responses, with each item's order and phase, and its text stored once", async () => {
    const said = (id, phase, text) => {
      const content = [{ type: "output_text", text, annotations: [] }];
      return { type: "message", id, phase, role: "assistant", status: "completed", content };
    };
    const output = [
      { type: "reasoning", id: "rs_1", summary: [], encrypted_content: "CCC" },
      said("m1", "commentary", "First words."),
      { type: "function_call", id: "fc_1", call_id: "c1", ...call.function },
      said("m2", "final_answer", "Last words."),
    ];
    const usage = {
      input_tokens: 900,
      output_tokens: 50,
      input_tokens_details: { cached_tokens: 9, cache_write_tokens: 800 },
    };
    const trial = await run([raw({ object: "response", output, usage })], { model: { reasoning_effort: "medium" } });
    expect(sent(trial, 1).input.slice(2, 6)).toEqual(output);
    expect(sent(trial, 1)).toMatchObject({
      store: false,
      include: ["reasoning.encrypted_content"],
      reasoning: { effort: "medium" },
    });
    expect(JSON.stringify(trial.journal.events).match(/First words/g)).toHaveLength(1);
    expect(trial.of("call")[0].cost).toBeCloseTo((91 * 4 + 9 * 0.4 + 800 * 5 + 50 * 20) / 1e6, 12);
  });
});

test.each([
  ["a 500", { status: 500 }, false],
  ["a 503", { status: 503, body: "<html>busy</html>" }, false],
  ["a gateway's timeout", { status: 504 }, true],
  ["a dropped connection", { ...bash("ls"), drop: true }, true],
  ["an error under status 200", raw({ error: { message: "Upstream timed out." } }), true],
  ["half a reply", raw('{"output": ['), true],
  ["a reply of another shape", raw({ hello: 1 }), true],
  ["a reply that the server aborted", raw(emptyReply("cancelled", "abort")), true],
  ["a reply that the server had no means for", raw(emptyReply("failed", "insufficient_system_resource")), true],
  ["a reply nested 65 deep", raw({ ...emptyReply(), more: JSON.parse("[".repeat(64) + "]".repeat(64)) }), true],
  ["a rate limit under status 200", raw({ error: { message: "Provider returned error", code: 429 } }), false],
  ["a reply over 16 MiB", raw({ padding: "x".repeat(17 * 2 ** 20) }), true],
])("%s is retried, with a request event for each attempt", async (_, answer, possibly_billed) => {
  for (const api of ["responses", "chat"]) {
    const trial = await run([answer], { model: { api } });
    expect(trial.journal.events.map(({ type }) => type)).toEqual([
      "start",
      "request",
      "call_failed",
      "request",
      "call",
      "exit",
    ]);
    expect(trial.of("call_failed")).toMatchObject([{ overflow: false, possibly_billed }]);
    expect(trial.requests[1].body).toBe(trial.requests[0].body);
  }
});

test("an empty reply that the server finished is the model's own", async () => {
  for (const api of ["responses", "chat"]) {
    const trial = await run(() => raw(emptyReply("completed", "stop")), { model: { api } });
    expect([trial.of("call_failed"), trial.exit.reason]).toEqual([[], "format_errors"]);
  }
});

test("a server that keeps failing is a fault after six tries, and nothing is scored", async () => {
  const trial = await run(() => ({ status: 500 }));
  expect(trial.error.constructor).toBe(Error);
  expect([trial.requests.length, trial.exit]).toEqual([6, undefined]);
});

test("Retry-After goes to the shared backoff, in each of its forms", async () => {
  const date = new Date(Date.now() + 600_000).toUTCString();
  const forms = [{ "retry-after": "7" }, { "retry-after-ms": "250", "retry-after": "1" }, { "retry-after": date }, {}];
  const trial = await run([
    ...forms.map((headers) => refusal(429, "Slow down.", headers)),
    refusal(503, "Busy.", forms[0]),
  ]);
  expect(trial.waits).toEqual([7000, 250, expect.closeTo(590_000, -5), expect.closeTo(3500, -3.1), 7000]);
  expect(trial.of("call_failed").some((failure) => failure.possibly_billed)).toBe(false);
  expect(trial.exit.reason).toBe("submitted");
});

test.each([
  [refusal(401, `Incorrect API key provided: ${KEY}`), Pause, "OPENAI_API_KEY"],
  [{ status: 400, body: [{ error: { message: "API key not valid." } }] }, Pause, "OPENAI_API_KEY"],
  [{ status: 429, body: { error: { type: "insufficient_quota" } } }, Pause, "quota"],
  [refusal(402, "Insufficient Balance"), Pause, "quota"],
  [raw({ error: { message: "Insufficient credits.", code: 402 } }), Pause, "quota"],
  [refusal(404, "The model does not exist."), Pause, "model.name"],
  [{ status: 307, headers: { location: "/v1/elsewhere" } }, Pause, "OPENAI_BASE_URL"],
  [raw("<!doctype html>"), Pause, "OPENAI_BASE_URL"],
  [refusal(400, "Function tools with reasoning_effort are not supported."), Pause, "reasoning_effort"],
  [refusal(429, "Come back tomorrow.", { "retry-after": "86400" }), Pause, "tomorrow"],
  [refusal(400, `invalid_prompt, for ${KEY}`), UnrecoverableError, "invalid_prompt"],
  [refusal(413, "Request Entity Too Large"), UnrecoverableError, "413"],
])("%j is sent once, scores nothing and leaks no key", async (answer, kind, words) => {
  const trial = await run(() => answer);
  expect(trial.error).toBeInstanceOf(kind);
  expect(trial.error.message).toContain(words);
  expect([trial.requests.length, trial.exit]).toEqual([1, undefined]);
  expect(JSON.stringify([trial.journal.events, trial.error.stack, trial.error.cause])).not.toContain(KEY);
});

test("a key that a server echoes in a reply is not stored", async () => {
  const trial = await run([{ ...bash(`echo ${KEY}`), text: KEY }]);
  expect(trial.commands).toEqual(["echo [key]"]);
  expect(JSON.stringify(trial.journal.events)).not.toContain(KEY);
});

test.each([
  ["OpenAI", 400, { error: { code: "context_length_exceeded" } }],
  ["OpenAI", 400, { error: { message: "Input tokens exceed the configured limit of 272000 tokens." } }],
  ["vLLM", 400, { object: "error", message: "This model's maximum context length is 4096 tokens." }],
  ["vLLM", 400, { message: "The prompt is longer than the maximum model length of 4096." }],
  ["SGLang", 400, { message: "The input (9 tokens) is longer than the model's context length (8 tokens)." }],
  ["llama.cpp", 500, { error: { message: "the request exceeds the available context size" } }],
  ["OpenRouter", 200, { error: { message: "Provider returned error", metadata: { raw: "prompt is too long" } } }],
  ["Anthropic", 413, { error: { type: "request_too_large" } }],
  ["Gemini", 400, [{ error: { message: "The input token count exceeds the maximum number of tokens allowed." } }]],
  ["LiteLLM", 400, { error: { message: "litellm.ContextWindowExceededError" } }],
])("an overflow from %s is known for one", async (_, status, body) => {
  const trial = await run([{ status, body }]);
  expect(trial.of("call_failed")).toMatchObject([{ overflow: true, possibly_billed: false }]);
  expect(trial.exit.reason).toBe("context_overflow");
});

test("an output cap above the server's window is lowered, and not scored as an overflow", async () => {
  const trial = await run([bash("ls")], {}, { window: 8192 });
  expect(trial.requests.map((request) => request.max_output_tokens)).toEqual([4096, 4096]);
  expect(trial.exit.reason).toBe("submitted");
});

test.each([
  ["prompt_cache_key", "chat", 'Unknown name "prompt_cache_key": Cannot find field.'],
  ["max_completion_tokens", "chat", "Unrecognized request argument supplied: max_completion_tokens"],
  ["include", "responses", "Encrypted content is not supported with this model."],
])("a server that refuses %s gets the trial without it", async (field, api, message) => {
  const trial = await run([refusal(400, message), bash("ls")], { model: { api } });
  expect(trial.requests.map(({ body }) => field in JSON.parse(body))).toEqual([true, false, false]);
  expect(trial.requests.map((request) => request.max_output_tokens)).toEqual([16_384, 16_384, 16_384]);
});

describe("the environment", () => {
  test.each([
    [{ LOCAL_API_KEY: "" }, "LOCAL_API_KEY is not set"],
    [{ LOCAL_API_KEY: "sk-one two" }, "LOCAL_API_KEY holds a space"],
    [{ LOCAL_BASE_URL: "" }, "Set LOCAL_BASE_URL"],
    [{ LOCAL_BASE_URL: "localhost:8000" }, "Set LOCAL_BASE_URL"],
    [{ LOCAL_BASE_URL: "http://me:secret@127.0.0.1/v1" }, "with no password"],
  ])("%j pauses before any request or container", async (variables, words) => {
    await using server = await serve([]);
    for (const entry of Object.entries({ LOCAL_API_KEY: KEY, LOCAL_BASE_URL: server.url, ...variables }))
      vi.stubEnv(...entry);
    const trial = memoryTrial({ model: { provider: "local" } });
    await expect(solve(trial)).rejects.toSatisfy((error) => error instanceof Pause && error.message.includes(words));
    expect([server.requests, trial.sandboxes]).toEqual([[], []]);
  });

  test("an address at which nothing listens pauses, and nothing is billed", async () => {
    await (await serve([])).close();
    const trial = memoryTrial();
    await expect(solve(trial)).rejects.toSatisfy((error) => error instanceof Pause && /be reached/.test(error.message));
    expect(trial.of("call_failed").map((failure) => failure.possibly_billed)).toEqual(Array(6).fill(false));
  });
});

describe("discovery", () => {
  const { model } = memoryTrial().config;
  const listing = (fields) => ({ "/v1/models": { data: [{ id: "scripted", ...fields }] } });

  async function pages(bodies) {
    const server = createServer(({ url }, response) => {
      const body = bodies[url] ?? 404;
      response.writeHead(typeof body === "number" ? body : 200).end(JSON.stringify(body));
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    vi.stubEnv("OPENAI_API_KEY", KEY);
    vi.stubEnv("OPENAI_BASE_URL", `http://127.0.0.1:${server.address().port}/v1/`);
    return server;
  }

  test.each([
    [listing({ max_model_len: 4096 }), 4096],
    [listing({ context_window: 8192, max_model_len: null }), 8192],
    [listing({ context_length: 9000, top_provider: { context_length: 7000 } }), 7000],
    [listing({ id: "a.gguf", owned_by: "llamacpp", meta: { n_ctx: 2048, n_ctx_train: 8192 } }), 2048],
    [{ ...listing({ owned_by: "llamacpp" }), "/props": { default_generation_settings: { n_ctx: 1024 } } }, 1024],
    [
      { ...listing({}), "/model/info": { data: [{ model_name: "scripted", model_info: { max_input_tokens: 99 } }] } },
      99,
    ],
    [listing({ meta: { n_ctx_train: 8192 } }), null],
    [listing({ id: "another", max_model_len: 4096 }), null],
    [{ "/v1/models": 403 }, null],
    [{}, null],
  ])("%j gives a window of %s", async (bodies, window) => {
    await using _ = await pages(bodies);
    expect(await discoverWindow(model)).toBe(window);
  });

  test("a passing fault is not taken for a server with no window", async () => {
    await using _ = await pages({ "/v1/models": 503 });
    await expect(discoverWindow(model)).rejects.toThrow("503");
  });

  test("a rate limit on the list of models is a fault, and no pause", async () => {
    await using _ = await pages({ "/v1/models": 429 });
    expect((await discoverWindow(model).catch((error) => error)).constructor).toBe(Error);
  });

  test("a model that is not on a list's first page may still exist", async () => {
    await using _ = await pages({ "/v1/models": { data: [{ id: "another" }], has_more: true } });
    expect(await checkModel(model)).toMatchObject({ listed: false });
  });

  test("checkModel names a wrong key or model, with no paid call", async () => {
    await using server = await serve([], { key: KEY, window: 4096 });
    expect(await checkModel(model)).toMatchObject({ listed: true, window: 4096 });
    await expect(checkModel({ ...model, name: "scriptd" })).rejects.toThrow("it has scripted");
    vi.stubEnv("OPENAI_API_KEY", "wrong");
    await expect(checkModel(model)).rejects.toThrow(/refused the key.*\n.*Incorrect API key: \[key\]/);
    expect(server.totals.requests).toBe(0);
  });
});
