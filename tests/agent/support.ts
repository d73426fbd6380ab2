import { vi } from "vitest";
import { startModelServer } from "../../src/demo/model-server.ts";
import { noArmEvidence } from "../../src/formats/evidence.ts";
import { eventsOf, JournalEvent } from "../../src/formats/journal.ts";
import { solve } from "../../worker/agents/solve.ts";
import { memorySandbox as inMemory } from "../sandbox/memory-sandbox.ts";

// These tests count the same texts over and over, so the real tokenizer's counts are remembered.
vi.mock("gpt-tokenizer/encoding/o200k_base", async (load) => {
  const { countTokens } = await load();
  const counts = new Map();
  function remembered(text, options) {
    if (!counts.has(text)) counts.set(text, countTokens(text, options));
    return counts.get(text);
  }
  return { countTokens: remembered };
});

export const KEY = "sk-test-0123456789abcdef";
export const PRICES = { input: 4, cached_input: 0.4, cache_write: 5, output: 20 };
export const TIGHT = { limit: 16_000, threshold: 12_000 };

export const bash = (...commands) => ({
  tool_calls: commands.map((command) => ({ name: "bash", arguments: { command } })),
});
export const submit = (input = {}) => ({ tool_calls: [{ name: "submit", arguments: input }] });
export const refusal = (status, message, headers) => ({ status, body: { error: { message } }, headers });
export const OVERFLOW = refusal(400, "Your input exceeds the context window of this model.");

const ALPHABETS = {
  prose: "the cache returns a stale value when its key changes and tests fail ".split(/(?<= )/),
  code: ["def ", "self._x", "(", ")", ":\n    ", "return ", "0x1F", "[i]", " == ", "None", "\n"],
  cjk: [..."缓存在键改变时返回过期的值测试失败了鬱饕餮龘こんにちは한국어😀\n"],
  same: ["="],
};
export const KINDS = Object.keys(ALPHABETS);
const samples = {};

/** `length` characters of one kind of text, the same every time. */
export function filler(kind, length) {
  const words = ALPHABETS[kind];
  samples[kind] ??= Array.from({ length: 700 }, (_, at) => words[((at * at * 7 + at) % 1009) % words.length]).join("");
  return samples[kind]
    .repeat(length / samples[kind].length + 1)
    .slice(0, length)
    .toWellFormed();
}

export const memorySandbox = (log = []) => inMemory(log, filler);

/** A trial with its journal and sandbox in memory. `events` is what earlier owners stored. */
export function memoryTrial({
  strategy = "none",
  context,
  model,
  limits,
  events = [],
  problem = "Fix it.",
  ...rest
} = {}) {
  const stored = [...events];
  const commands = [];
  const waits = [];
  const sandboxes = [];
  const output_cap = strategy === "structured" ? 4000 : 20_000;
  return {
    key: "trial-key",
    problem: { instance_id: "task-1", problem_statement: problem, image: "image" },
    image: "sha256:0",
    config: {
      model: {
        ...{ provider: "openai", name: "scripted", api: "responses", reasoning_effort: null, temperature: null },
        ...{ max_output_tokens: 16_384, prices: PRICES, ...model },
      },
      limits: { steps: 50, cost_per_task: null, command_seconds: 60, trial_minutes: 120, format_errors: 3, ...limits },
      context: { strategy, limit: null, threshold: null, output_cap, ...context },
      instructions: null,
    },
    journal: {
      events: stored,
      async append(event) {
        await null;
        stored.push(JournalEvent.parse(JSON.parse(JSON.stringify({ ...event, at: Date.now() }))));
      },
    },
    backoff: { wait: async () => {}, start: async (ms) => void waits.push(ms) },
    openSandbox: async () => sandboxes[sandboxes.push(memorySandbox(commands)) - 1],
    window: (discover) => discover(),
    evidence: async () => ({ ...noArmEvidence(), readable_at: 0 }),
    signal: new AbortController().signal,
    commands,
    waits,
    sandboxes,
    of: (type) => eventsOf(stored, type),
    get exit() {
      return eventsOf(stored, "exit")[0];
    },
    ...rest,
  };
}

/** Serves `script`, or a list of answers in order, as the model of this process, and keeps the requests. */
export async function serve(script, options) {
  const requests = [];
  const server = await startModelServer((request) => {
    requests.push(request);
    return Array.isArray(script) ? (script[requests.length - 1] ?? submit()) : script(request);
  }, options);
  vi.stubEnv("OPENAI_API_KEY", KEY);
  vi.stubEnv("OPENAI_BASE_URL", server.url);
  return Object.assign(server, { requests });
}

/** Runs one trial to its end, or to its error. */
export async function run(script, settings, options) {
  await using server = await serve(script, options);
  const trial = memoryTrial(settings);
  const error = await solve(trial).catch((thrown) => thrown);
  return Object.assign(trial, { error, requests: server.requests, totals: server.totals });
}

/** A valid patch for the compaction that `request` asks for. */
export function patchFor(request, ...operations) {
  const base_version = Number(request.messages.at(-1).text.match(/"base_version": (\d+)/)[1]);
  const needed = [
    { op: "add_condition", text: "The tests pass." },
    { op: "set_plan", plan: ["Fix it."], next_action: "Go on." },
  ];
  return { text: JSON.stringify({ base_version, operations: [...needed, ...operations] }) };
}

export const asksForPatch = (request) => request.messages.at(-1).text.includes('"base_version": ');
