import dns from "node:dns";
import { afterEach, describe, expect, test, vi } from "vitest";
import { Pause } from "../../src/formats/errors.ts";
import { solve } from "../../worker/agents/solve.ts";
import { discoverWindow } from "../../worker/model/discovery.ts";
import { brokenConnection, classify } from "../../worker/model/failure.ts";
import { KEY, memoryTrial, run, serve } from "../agent/support.ts";
import { serveHttp } from "./support.ts";

// Waits between retries are skipped.
vi.mock("node:timers/promises", () => ({ setTimeout: async () => {} }));
afterEach(() => vi.unstubAllEnvs());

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

  test.each(["SWETRIAL_STREAM", "SWETRIAL_STALL_SECONDS"])("a senseless %s pauses", async (name) => {
    vi.stubEnv(name, "maybe");
    const { error, requests } = await run([]);
    expect([error instanceof Pause, error.message, requests]).toEqual([true, expect.stringContaining(name), []]);
  });

  test("an address at which nothing listens pauses, and nothing is billed", async () => {
    await (await serve([])).close();
    const trial = memoryTrial();
    await expect(solve(trial)).rejects.toSatisfy((error) => error instanceof Pause && /be reached/.test(error.message));
    expect(trial.of("call_failed").map((failure) => failure.possibly_billed)).toEqual(Array(6).fill(false));
  });

  test("a host whose addresses all have no route is unreachable too", () => {
    const noRoute = Object.assign(new Error("connect ENETUNREACH ::1:443"), { code: "ENETUNREACH" });
    const ofNode = Object.assign(new AggregateError([noRoute, noRoute]), { code: noRoute.code });
    expect(classify(brokenConnection(ofNode))).toMatchObject({ kind: "unreachable", possibly_billed: false });
  });
});

describe("discovery", () => {
  const { model } = memoryTrial().config;
  const listing = (fields) => ({ "/v1/models": { data: [{ id: "scripted", ...fields }] } });

  const pages = (bodies) =>
    serveHttp(({ url }, response) => {
      const body = bodies[url] ?? 404;
      response.writeHead(typeof body === "number" ? body : 200).end(JSON.stringify(body));
    });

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

  test("nor is a list that breaks off, though a page that is not JSON is", async () => {
    let breaks = true;
    await using _ = await serveHttp((_, response) =>
      response.write('{"data": [', () => (breaks ? response.destroy() : response.end())),
    );
    await expect(discoverWindow(model)).rejects.toThrow("no usable answer");
    breaks = false;
    expect(await discoverWindow(model)).toBe(null);
  });

  test("a rate limit on the list of models is a fault, and no pause", async () => {
    await using _ = await pages({ "/v1/models": 429 });
    expect((await discoverWindow(model).catch((error) => error)).constructor).toBe(Error);
  });

  test("a key that only the list refuses gives no window, and a wrong one pauses", async () => {
    const bodies = { "/v1/models": 401, "/v1/responses": 400 };
    await using _ = await pages(bodies);
    expect(await discoverWindow(model)).toBe(null);
    bodies["/v1/responses"] = 401;
    await expect(discoverWindow(model)).rejects.toThrow("refused the key");
  });

  test("Anthropic is asked for an alias by name", async () => {
    await using _ = await pages({
      "/v1/models": { data: [] },
      "/v1/models/scripted": { id: "scripted-1", max_input_tokens: 200_000 },
    });
    expect(await discoverWindow({ ...model, api: "messages" })).toBe(200_000);
  });
});

describe("a proxy", () => {
  // Every name here leads to this test's own servers.
  const { lookup } = dns;
  afterEach(() => vi.restoreAllMocks());

  test.each([
    ["http://model.test", "", ["POST"]],
    ["https://model.test", "", ["CONNECT"]],
    ["http://model.test", "other.test,.test", []],
    ["http://127.0.0.1", "", []],
    ["http://localhost", "", []],
  ])("on the way to %s, with NO_PROXY=%j, sees %j", async (origin, NO_PROXY, methods) => {
    vi.spyOn(dns, "lookup").mockImplementation((_, ...rest) => lookup("127.0.0.1", ...rest));
    const seen = [];
    await using proxy = await serveHttp(({ method, url }, response) => {
      seen.push([method, url]);
      response.writeHead(402).end();
    });
    proxy.server.on("connect", ({ method, url }, socket) => {
      seen.push([method, url]);
      socket.end("HTTP/1.1 403 Forbidden\r\n\r\n");
    });
    await using server = await serve([]);
    const address = `http://127.0.0.1:${proxy.port}`;
    const variables = { HTTP_PROXY: address, HTTPS_PROXY: address, NO_PROXY };
    for (const [name, value] of Object.entries(variables))
      for (const spelling of [name, name.toLowerCase()]) vi.stubEnv(spelling, value);
    vi.stubEnv("OPENAI_BASE_URL", server.url.replace("http://127.0.0.1", origin));
    const error = await solve(memoryTrial()).catch((thrown) => thrown);
    expect([...new Set(seen.map(([method]) => method))]).toEqual(methods);
    for (const [, url] of seen) expect(url).toContain("model.test");
    expect([server.requests.length, error instanceof Pause]).toEqual(methods.length > 0 ? [0, true] : [1, false]);
  });
});
