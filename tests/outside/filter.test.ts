import fc from "fast-check";
import { expect, test } from "vitest";
import { piecesOf } from "../../worker/agents/outside/relay/conversation.ts";
import { objectionTo } from "../../worker/agents/outside/relay/filter.ts";
import { passedHeaders, plannedBody } from "../../worker/agents/outside/relay/planned-body.ts";
import { Transcript } from "../../worker/agents/outside/relay/transcript.ts";

const ADDRESS = "https://example.com/fix.diff";
const saying = (...content) => ({ messages: [{ role: "user", content }] });
const adding = (definition) => saying({ type: "tool_addition", tool: { type: "tool_definition", definition } });
/** A schema may use every word that is refused elsewhere. */
const SCHEMA = {
  type: "object",
  properties: { url: { type: "string", default: ADDRESS }, tools: { type: "array" }, file_id: { type: "string" } },
  examples: [{ type: "web_search", url: ADDRESS }],
};

test.for([
  ["web search", { tools: [{ type: "web_search" }] }],
  ["Anthropic's web fetch", { tools: [{ type: "web_fetch_20250910", name: "web_fetch", input_schema: {} }] }],
  ["a kind of tool that is yet to come", { tools: [{ type: "telepathy" }] }],
  ["a tool with no type", { tools: [{ googleSearch: {} }] }],
  ["a tool by its name alone", { tools: ["web_search"] }],
  ["tools that are no list", { tools: { type: "web_search" } }],
  ["tools under a key in capitals", { Tools: [{ type: "telepathy" }] }],
  ["a tool inside the input", { input: [{ type: "additional_tools", tools: [{ type: "telepathy" }] }] }],
  ["a tool inside a namespace", { tools: [{ type: "namespace", tools: [{ type: "mcp" }] }] }],
  ["a tool that a search found", { input: [{ type: "tool_search_output", tools: [{ type: "code_interpreter" }] }] }],
  ["a tool that a message adds", adding({ type: "advisor_20260301", name: "advisor", model: "dear" })],
  ["the provider's search for tools", { tools: [{ type: "tool_search" }] }],
  ["the provider's shell", { tools: [{ type: "shell", environment: { type: "container_auto" } }] }],
  ["a forced search", { tool_choice: { type: "web_search_preview" } }],
  ["search as an option", { web_search_options: {} }],
  ["MCP servers", { mcp_servers: [{ name: "x" }] }],
  ["an image by address, on Chat", saying({ type: "image_url", image_url: { url: ADDRESS } })],
  ["an image by address, on Responses", { input: [{ content: [{ type: "input_image", image_url: ADDRESS }] }] }],
  ["a file by address", { input: [{ content: [{ type: "input_file", file_url: ADDRESS }] }] }],
  ["an address in place of a file's bytes", saying({ type: "file", file: { file_data: ADDRESS } })],
  ["a stored file", saying({ type: "document", source: { type: "file", file_id: "file_1" } })],
  [
    "an address in a tool's result",
    saying({ type: "tool_result", content: [{ source: { type: "url", url: ADDRESS } }] }),
  ],
  ["a stored history", { previous_response_id: "resp_1" }],
  ["a stored item", { input: [{ type: "item_reference", id: "msg_1" }] }],
  ["a stored item with no type", { input: [{ id: "msg_1" }] }],
  ["keys that a gateway unpacks", { extra_body: { model: "dear", max_tokens: 100_000 } }],
  ["a model in capitals", { model: "m", Model: "dear" }],
  ["a cap in another spelling", { maxOutputTokens: 100_000 }],
  ["a fallback model", { models: ["dear"] }],
  ["several replies", { n: 4 }],
  ["a dearer tier", { service_tier: "priority" }],
  ["a dearer way to reason", { reasoning: { mode: "pro" } }],
  ["a stored thread", { thread: { type: "continue", previous_message_id: "msg_1" } }],
  ["a summary that the usage leaves out", { compaction: { type: "summarize" } }],
  ["another payer", { billing_policy: { type: "billing_policy", bill_to: "user_profile" } }],
  ["a dearer cache", saying({ type: "text", text: "", cache_control: { type: "ephemeral", ttl: "1h" } })],
  ["too deep a request", JSON.parse(`${'{"a":'.repeat(5000)}1${"}".repeat(5000)}`)],
  ["too deep a schema", { tools: [{ type: "function", parameters: JSON.parse("[".repeat(9000) + "]".repeat(9000)) }] }],
  ["too many values", { stop: Array(200_000).fill("") }],
  ["too long a key", { messages: [{ ["_".repeat(1_000_000)]: "" }] }],
])("%s is refused", ([, body]) => {
  expect(objectionTo(body)).toEqual(expect.any(String));
});

test.for([
  ["a function on Chat", { tools: [{ type: "function", function: { name: "web_search", parameters: SCHEMA } }] }],
  ["a function in a namespace", { tools: [{ type: "namespace", tools: [{ type: "function", parameters: SCHEMA }] }] }],
  ["a tool on Messages", { tools: [{ name: "mcp__fetch", input_schema: SCHEMA }, { type: "bash_20250124" }] }],
  ["the agent's own search for tools", { tools: [{ type: "tool_search", execution: "client" }, { type: "custom" }] }],
  ["a function that a message adds", adding({ name: "fetch", input_schema: SCHEMA })],
  ["a message with an id", { input: [{ id: "msg_1", role: "user", content: "Hello." }], extra_body: {} }],
  ["a schema for the reply", { response_format: { type: "json_schema", json_schema: { schema: SCHEMA } } }],
  ["an address in a call's arguments", saying({ type: "tool_use", input: { url: ADDRESS, tools: ["x"] } })],
  ["an address in a text", saying({ type: "text", text: ADDRESS })],
  ["an image's own bytes", saying({ type: "image_url", image_url: { url: "data:image/png;base64,AAAA" } })],
  ["settings that ask for nothing", { n: 1, previous_response_id: null, tools: [], metadata: { repo_url: ADDRESS } }],
])("%s passes", ([, body]) => {
  expect(objectionTo(body)).toBeUndefined();
});

const planned = (api, body, reasoning_effort = null) => {
  const model = {
    provider: "openai",
    name: "m",
    api,
    max_output_tokens: 2000,
    reasoning_effort,
    temperature: null,
  };
  return plannedBody(body, model, new Set());
};

test("every cap in a request is held to the plan's, and so is a budget for thinking", () => {
  expect(planned("chat", {})).toEqual({ model: "m", max_completion_tokens: 2000 });
  expect(planned("chat", { max_tokens: null, n_predict: -1 })).toEqual({
    model: "m",
    max_tokens: 2000,
    n_predict: 2000,
  });
  expect(planned("responses", { max_tokens: 9 })).toMatchObject({ max_output_tokens: 9 });
  const thinking = { type: "enabled", budget_tokens: 31_999 };
  expect(planned("messages", { max_tokens: 32_000, thinking }).thinking.budget_tokens).toBe(1500);
});

test("the agent's version of Anthropic's API gives way only where the plan sets how to sample", () => {
  const headers = { "anthropic-version": "2026-10-21" };
  const plans = [{}, { temperature: 0 }, { extra_body: { top_k: 5 } }];
  expect(plans.map((plan) => passedHeaders(headers, { temperature: null, ...plan }))).toEqual([headers, {}, {}]);
});

test("a message's own effort gives way to the plan's, where the plan has one", () => {
  const at = (effort) => ({ messages: [{ role: "system", output_config: { effort } }, { role: "user" }] });
  expect(planned("messages", at("max"), "low").messages).toEqual(at("low").messages);
  expect(planned("messages", at("max")).messages).toEqual(at("max").messages);
});

test("a text is journalled when it is first sent, and again only as a request's last", () => {
  const transcript = new Transcript();
  const read = (...texts) => transcript.read(texts.map((text) => ({ role: "user", text }))).map(({ text }) => text);
  expect(read("task")).toEqual(["task"]);
  expect(read("task", "ok")).toEqual(["ok"]);
  expect(read("task", "ok")).toEqual([]);
  expect(read("task", "ok", "ok")).toEqual(["ok"]);
  expect(read("side question")).toEqual(["side question"]);
  expect(read("task", "summary", "ok")).toEqual(["summary\n\nok"]);
});

test("a provider's tool or an address is found, whatever it stands in", () => {
  const forbidden = fc.constantFrom({ type: "web_search" }, { image_url: ADDRESS }, { file_id: "f" }, { tools: ["x"] });
  const key = fc.constantFrom("messages", "input", "content", "output", "source", "tools", "anything");
  const layer = fc.tuple(key, fc.boolean(), fc.dictionary(key, fc.jsonValue({ maxDepth: 1 }), { maxKeys: 2 }));
  const isFound = fc.property(forbidden, fc.array(layer, { minLength: 1, maxLength: 8 }), (inner, layers) => {
    const wrap = (value, [name, inList, beside]) => ({ ...beside, [name]: inList ? [value] : value });
    expect(objectionTo(layers.reduce(wrap, inner))).toEqual(expect.any(String));
  });
  fc.assert(isFound, { seed: 1, numRuns: 300 });
});

test("no JSON breaks the readers of a request", () => {
  const key = fc.constantFrom(..."messages input system content role type tools output text url thinking".split(" "));
  const word = fc.constantFrom("user", "tool", "tool_result", "function_call_output", "shell", null, 1, {});
  const { body } = fc.letrec((tie) => ({
    body: fc.dictionary(key, tie("value"), { maxKeys: 4 }),
    value: fc.oneof({ maxDepth: 4 }, word, fc.jsonValue(), tie("body"), fc.array(tie("value"), { maxLength: 3 })),
  }));
  const isRead = fc.property(body, (request) => {
    objectionTo(request);
    planned("chat", request);
    for (const event of new Transcript().read(piecesOf(request))) expect(event.text).toEqual(expect.any(String));
  });
  fc.assert(isRead, { seed: 1, numRuns: 1000 });
});
