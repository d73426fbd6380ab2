import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { isCompaction, playCommands } from "../../src/demo/model-server-script.ts";
import { measure } from "../../src/formats/measures.ts";
import { loadDataset } from "../../src/tasks/dataset.ts";
import { counterFor } from "../../worker/agents/builtin/meter.ts";
import { solve } from "../../worker/agents/solve.ts";
import { asksForPatch, bash, filler, KINDS, memoryTrial, patchFor, run, serve, submit, TIGHT } from "./support.ts";

const TRIALS = Number(process.env.SWETRIAL_TRIALS ?? 60);
/** A task leaves room if this many tokens of the limit remain: a short reply, a little history, and the reserves. */
const ROOM = 2000;

const kind = fc.constantFrom(...KINDS);
const size = fc.oneof(fc.nat(500), fc.nat(8000), fc.nat(40_000), fc.constant(200_000));
const print = fc.tuple(kind, size).map(([what, length]) => `print ${what} ${length}`);
const words = (most) => fc.tuple(kind, fc.nat(most));
const step = fc.record({
  commands: fc.oneof(
    { weight: 5, arbitrary: fc.array(print, { minLength: 1, maxLength: 2 }) },
    fc.array(print, { minLength: 8, maxLength: 40, size: "max" }),
    fc.constant(["write a.py 1"]),
  ),
  text: fc.oneof({ weight: 4, arbitrary: words(200) }, words(9000), words(60_000)),
  reasoning: fc.oneof(words(0), words(6000)),
});
const generated = fc.record({
  strategy: fc.constantFrom("structured", "structured", "handoff", "handoff", "mask"),
  api: fc.constantFrom("responses", "chat"),
  limits: fc.constantFrom(
    [16_000, 12_000],
    [16_000, 12_000],
    [16_000, 15_500],
    [12_000, 9000],
    [8000, 6000],
    [6000, 3000],
  ),
  problem: fc.oneof(
    { weight: 3, arbitrary: words(3000) },
    fc.tuple(fc.constantFrom("prose", "code"), fc.constant(25_000)),
  ),
  /** The server's count over ours, for Latin text and for the rest. */
  ratios: fc.tuple(fc.constantFrom(1, 1.1, 1.3), fc.constantFrom(1, 1.3)),
  steps: fc.array(step, { minLength: 4, maxLength: 10 }),
  updates: fc.constantFrom("valid", "sometimes", "large", "rejected", "endless"),
  note: words(2500),
});

async function play({ strategy, api, limits: [limit, threshold], problem, ratios, steps, updates, note }, ours) {
  const count = (text) => Math.ceil(ours(text) * ratios[/[^\0-~]/.test(text) ? 1 : 0]);
  let done = 0;
  const script = (request) => {
    if (!isCompaction(request)) {
      const next = steps[done++];
      return next
        ? { ...bash(...next.commands), text: filler(...next.text), reasoning: filler(...next.reasoning) }
        : submit();
    }
    if (!asksForPatch(request)) {
      const text = `Note. ${filler(...note)}`;
      return { text: count(text) > request.max_output_tokens ? text.slice(0, 300) : text };
    }
    const fact = (at) => ({
      op: "add_fact",
      text: `${done}.${at} ${filler("cjk", 150)}`,
      status: "assumed",
      evidence: [],
      files: [],
    });
    if (updates === "endless") return { text: filler("prose", 90_000) };
    if (updates === "rejected" || (updates === "sometimes" && done % 3 === 1))
      return patchFor(request, ...Array(150).fill({ op: "remove", id: "无" }));
    return patchFor(request, ...(updates === "large" ? [0, 1, 2, 3, 4].map(fact) : []));
  };
  await using server = await serve(script, { window: limit, count });
  const settings = { strategy, context: { limit, threshold }, model: { api }, limits: { format_errors: 50 } };
  const trial = memoryTrial({ ...settings, problem: filler(...problem) });
  await solve(trial);
  const [{ system, task }] = trial.of("start");
  return { trial, server, roomy: count(system) + count(task) + 350 + ROOM <= limit };
}

test(`no trial of ${TRIALS} ends in overflow while the task leaves room, and none compacts without acting`, async () => {
  const ours = await counterFor("handoff");
  const seen = {
    trials: 0,
    without_room: 0,
    overflowed: 0,
    compactions: 0,
    fallbacks: 0,
    rebuilds: 0,
    overflows: 0,
    trims: 0,
  };
  const property = fc.asyncProperty(generated, async (plan) => {
    const { trial, server, roomy } = await play(plan, ours);
    const { events } = trial.journal;
    expect(roomy ? ["submitted"] : ["submitted", "context_overflow"]).toContain(trial.exit.reason);

    const order = events.map(({ type }) => ({ action: "a", compaction: "c" })[type] ?? "").join("");
    expect(order).not.toMatch(/^c|cc/);

    const problem = filler(...plan.problem);
    for (const request of server.requests) expect(request.messages[1].text.includes(problem)).toBe(true);

    const requests = events.filter(({ type }) => type === "request" || type === "call");
    for (const [at, { type, cost }] of requests.entries()) {
      if (type === "call") expect(cost).toBeLessThanOrEqual(requests[at - 1].worst_cost);
    }

    const counts = {
      ...measure(events),
      trials: 1,
      without_room: !roomy,
      overflowed: trial.exit.reason !== "submitted",
    };
    // The last resort is for a task that leaves no room for a question, or for a strategy that keeps every reply.
    const [limit] = plan.limits;
    const spacious = plan.strategy !== "mask" && limit - server.requests[0]?.input_tokens > 6000;
    if (spacious && counts.overflows === 0) expect(counts.trims).toBe(0);
    for (const key in seen) seen[key] += counts[key];
  });
  await fc.assert(property, { seed: 3, numRuns: TRIALS, endOnFailure: true });
  for (const key of ["compactions", "fallbacks", "rebuilds", "overflows"]) expect(seen[key], key).toBeGreaterThan(0);
  expect(seen.without_room).toBeLessThan(TRIALS / 3);
  if (process.env.SWETRIAL_TRIALS) process.stderr.write(`${JSON.stringify(seen)}\n`);
}, 3_600_000);

const DATA = process.env.SWETRIAL_TEST_DATA;

test.skipIf(!DATA)("Verified's longest task is played out at 16K (skipped without SWETRIAL_TEST_DATA)", async () => {
  const { tasks } = await loadDataset(".", { source: join(DATA, "verified.parquet") });
  const [problem] = [...tasks.values()].map((task) => task.problem_statement).sort((a, b) => b.length - a.length);
  const ours = await counterFor("handoff");
  const commands = Array.from({ length: 8 }, (_, at) => `print code ${5000 + at}`);
  for (const strategy of ["handoff", "structured"]) {
    const server = { window: 16_000, count: (text) => Math.ceil(ours(text) * 1.3) };
    const trial = await run(
      (request) => playCommands(request, commands),
      { strategy, context: TIGHT, problem },
      server,
    );
    expect([trial.exit.reason, trial.commands, trial.of("trim")]).toEqual(["submitted", commands, []]);
  }
});
