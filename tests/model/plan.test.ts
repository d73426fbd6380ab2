import { describe, expect, test } from "vitest";
import { parse } from "yaml";
import { checkModelSection, MODEL_DEFAULTS, resolveModel } from "../../src/experiment/model.ts";
import { VERSION_1_DEFAULTS } from "../../src/formats/defaults.ts";
import { NO_SERVING } from "../../src/formats/serving.ts";
import { providerNotices } from "../../src/report/serving.ts";
import { PRICES } from "../agent/support.ts";
import { userFolder } from "../support/cli.ts";

const shared = { name: "one", prices: PRICES };
const flawOf = (model) => checkModelSection(resolveModel(MODEL_DEFAULTS, { ...shared, ...model }, {}));

describe("an arm's model", () => {
  test("has its own prices, or none", () => {
    const pricesOf = (ofArm) => resolveModel(MODEL_DEFAULTS, shared, ofArm).prices;
    expect([{}, { name: "one", provider: "openai", temperature: 1 }].map(pricesOf)).toEqual([PRICES, PRICES]);
    expect([{ name: "two" }, { provider: "local" }].map(pricesOf)).toEqual([null, null]);
  });

  test("keeps its meaning in a plan of 0.1.0", () => {
    const ofArm = { provider: "anthropic", name: "two", reasoning_effort: "high" };
    const then = resolveModel(VERSION_1_DEFAULTS.model, shared, ofArm);
    expect(then).toStrictEqual({ ...ofArm, api: "chat", temperature: null, max_output_tokens: 16_384, prices: PRICES });
    expect(checkModelSection(then, VERSION_1_DEFAULTS.model)).toBeUndefined();
    expect(resolveModel(MODEL_DEFAULTS, shared, ofArm).api).toBe("messages");
    expect(flawOf({ ...ofArm, api: "chat" }).problem).toContain("ignores reasoning_effort");
  });

  test("has its tiers in order, and each only once", () => {
    const tiers = [2000, 1000].map((above) => ({ above, input: above, output: 1 }));
    const { prices } = resolveModel(MODEL_DEFAULTS, { ...shared, prices: { ...PRICES, tiers } }, {});
    expect(prices.tiers).toMatchObject(
      [1000, 2000].map((above) => ({ above, cached_input: above, cache_write: above })),
    );
    expect(flawOf({ prices: { ...PRICES, tiers: [tiers[0], tiers[0]] } }).path).toEqual(["prices", "tiers"]);
  });
});

describe("extra_body", () => {
  test.each([
    { top_p: 0.95, top_k: 20, seed: 1, stop: ["END"], parallel_tool_calls: false, n: 1, service_tier: "default" },
    { chat_template_kwargs: { enable_thinking: false }, stop_token_ids: [1], logit_bias: { 5: -100 } },
    { provider: { order: ["fireworks"], allow_fallbacks: false, max_price: { prompt: 1 } }, usage: { include: true } },
    { reasoning: { summary: "auto", max_tokens: 2000 }, text: { verbosity: "low" }, metadata: { user_id: "me" } },
    { thinking: { type: "enabled", budget_tokens: 2048 } },
  ])("may be %j", (extra_body) => expect(flawOf({ extra_body })).toBeUndefined());

  test.each([
    ...["model", "messages", "input", "system", "tools", "tool_choice", "stream", "max_tokens", "maxOutputTokens"].map(
      (key) => ({ [key]: null }),
    ),
    ...["api_base", "base_url", "api_key", "extra_headers", "aws_secret_access_key", "vertex_credentials"].map(
      (key) => ({ [key]: "x" }),
    ),
    ...["web_search_options", "mcp_servers", "plugins", "models", "fallbacks", "previous_response_id"].map((key) => ({
      [key]: ["x"],
    })),
    { n: 2 },
    { best_of: 4 },
    { service_tier: "priority" },
    { speed: "fast" },
    { reasoning: { mode: "pro" } },
    { cache_control: { type: "ephemeral", ttl: "1h" } },
    { truncation: "auto" },
    { reasoning: { effort: "high" } },
    { reasoning: null },
    { text: { format: { type: "json_object" } } },
    { options: { num_predict: -1 } },
    { generationConfig: { candidateCount: 2 } },
    { extra_body: { model: "other" } },
    { metadata: { note: `sk-${"a1".repeat(20)}` } },
    { top_p: Number.NaN },
    { padding: "x".repeat(70_000) },
  ])("may not be case %#", (extra_body) => expect(flawOf({ extra_body }).path[0]).toBe("extra_body"));

  test("is refused at its line, before anything is registered", async () => {
    const text =
      "dataset: { source: t.json }\nsample: { formal: 1 }\nmodel: { name: m }\narms:\n  a:\n    model:\n      extra_body:\n        n: 3\n";
    using folder = userFolder({ "experiments/x.yaml": text });
    const { code, stderr } = await folder.run("register", "x");
    expect([code, stderr]).toEqual([
      2,
      expect.stringMatching(/x.yaml:8.*extra_body.n cannot be set: .*several replies/),
    ]);
  });
});

test("init writes list prices with their tiers, and leaves the study its own", async () => {
  using folder = userFolder();
  const init = async (name, ...more) => ({
    ...(await folder.run("init", name, ...more)),
    ...parse(folder.read(`experiments/${name}.yaml`)),
  });
  const [plain, claude, local, study] = await Promise.all([
    init("plain"),
    init("claude", "--model", "anthropic/claude-sonnet-4-5"),
    init("local", "--model", "local/org/my-own:7b"),
    init("context-compaction"),
  ]);
  expect(plain.model.prices.tiers).toMatchObject([{ above: 272_000 }]);
  expect(claude.model).toMatchObject({
    provider: "anthropic",
    prices: { input: 3, cache_write: 3.75, tiers: [{ above: 200_000, output: 22.5 }] },
  });
  expect([local.model, local.limits]).toEqual([{ provider: "local", name: "org/my-own:7b" }, null]);
  expect([plain.stderr, local.stderr]).toEqual(["", expect.stringContaining("no prices")]);
  expect([study.model.prices, study.stderr]).toEqual([PRICES, expect.stringMatching(/lists .*tiers/)]);
});

test("the report shows a charge that differs from ours, another tier and several hosts", () => {
  const noticesFor = (serving) => {
    const measures = {
      usage: { agent: { calls: 2 } },
      serving: { ...NO_SERVING, charged_calls: 2, charged: 1.001, ...serving },
    };
    return providerNotices({ name: "a", trials: [{ cost: 1, measures }] });
  };
  expect(noticesFor({ hosts: ["A"], tiers: ["default"] })).toEqual([]);
  expect(noticesFor({ charged: 1.5, hosts: ["A", "B"], tiers: ["priority"] })).toEqual([
    expect.stringContaining("A, B"),
    expect.stringContaining("priority tier"),
    "The provider charged $1.50 for a, where the plan's prices give $1.00.",
  ]);
});
