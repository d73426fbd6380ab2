import fc from "fast-check";
import { expect, test } from "vitest";
import { Pause } from "../../src/formats/errors.ts";
import { sha256 } from "../../src/formats/hash.ts";
import { solve } from "../../worker/agents/solve.ts";
import {
  asksForPatch,
  bash,
  filler,
  isCompaction,
  memoryTrial,
  OVERFLOW,
  patchFor,
  refusal,
  run,
  serve,
} from "./support.ts";

/** An erratic model whose answer depends on nothing but the request's bytes and the seed. */
const erratic = (seed) => (request) => {
  const [die, size] = Buffer.from(sha256(seed + request.body), "hex");
  if (request.schema && seed % 3 === 0) return refusal(400, "response_format is unavailable");
  if (die < 12) return OVERFLOW;
  if (die < 30) return { text: filler("prose", size * 200) };
  if (!isCompaction(request)) {
    const { tool_calls } = bash(`write f${size % 2}.py ${size}`, `print code ${size * 40}`, `print cjk ${size * 8}`);
    const hist = request.tools.includes("hist") ? [{ name: "hist", arguments: { pattern: "ran" } }] : [];
    return { reasoning: `Roll ${die}.`, text: "Next.", tool_calls: [...tool_calls, ...hist].slice(die % 3) };
  }
  if (!asksForPatch(request) || die < 100) return { text: `Note ${size}.` };
  return patchFor(request, {
    op: "add_fact",
    text: `Fact ${size}`,
    status: "observed",
    evidence: [1],
    files: ["f0.py"],
  });
};

const substance = (events) =>
  events
    .filter(({ type }) => ["action", "compaction", "trim", "exit"].includes(type))
    .map(({ at, ms, ...rest }) => rest);

test.each([
  ["none", "chat"],
  ["handoff", "chat"],
  ["structured", "responses"],
  ["mask", "responses"],
])(
  "under %s, a trial cut after any event sends the rest of an undisturbed one's requests",
  async (strategy, api) => {
    const context = strategy === "none" ? {} : { limit: 7000, threshold: 2500 };
    const settings = { strategy, context, model: { api }, limits: { steps: 5 } };
    const cutAfter = new Set();
    const property = fc.asyncProperty(fc.nat(), async (seed) => {
      await using server = await serve(erratic(seed));
      const whole = memoryTrial(settings);
      await solve(whole);
      const bodies = server.requests.splice(0).map(({ body }) => body);
      const { events } = whole.journal;
      for (let cut = 1; cut <= events.length; cut++) {
        const kept = events.slice(0, cut);
        const resumed = memoryTrial({ ...settings, events: kept });
        await solve(resumed);
        const answered = kept.filter(({ type }) => type === "call" || type === "call_failed").length;
        expect(server.requests.splice(0).map(({ body }) => sha256(body))).toEqual(bodies.slice(answered).map(sha256));
        expect(substance(resumed.journal.events)).toEqual(substance(events));
        const files = (trial) => trial.of("files").map(({ action, changes }) => ({ action, changes }));
        expect(files(resumed)).toEqual(files(whole));
        cutAfter.add(kept.at(-1).type);
      }
    });
    await fc.assert(property, {
      seed: 6,
      numRuns: Math.ceil(Number(process.env.SWETRIAL_TRIALS ?? 60) / 20),
      endOnFailure: true,
    });
    expect([...cutAfter]).toEqual(expect.arrayContaining(["request", "call", "action", "files"]));
    expect(cutAfter.has("compaction")).toBe(strategy !== "none");
  },
  3_600_000,
);

test("commands are rerun for their other effects, and the repository comes from the journal", async () => {
  const whole = await run([bash("random a.py"), bash("ls")]);
  const resumed = await run([], { events: whole.journal.events.slice(0, -1) });
  expect(resumed.commands).toEqual(["random a.py", "ls"]);
  expect(resumed.exit.patch).toBe(whole.exit.patch);
});

test("a pause right after a command that is not repeatable keeps that command's files", async () => {
  await using _ = await serve([bash("random a.py")]);
  const trial = memoryTrial();
  trial.backoff.wait = async () => {
    if (trial.commands.length > 0) throw new Pause("No room.");
  };
  await expect(solve(trial)).rejects.toThrow(Pause);
  expect(trial.of("files")).toMatchObject([{ changes: [{ path: "a.py" }] }]);
});

test("a pause, a lost call and a failed call count against no limit", async () => {
  const { journal } = await run([bash("ls")]);
  const old = journal.events.slice(0, journal.events.findIndex(({ type }) => type === "action") + 1);
  const lost = { type: "request", purpose: "agent", worst_cost: 100 };
  const failed = { type: "call_failed", message: "", overflow: false, possibly_billed: true };
  const events = [...old, lost, failed, lost].map((event) => ({ ...event, at: 0 }));
  const resumed = await run([], { events, limits: { steps: 2, cost_per_task: 1, trial_minutes: 1 } });
  expect(resumed.exit.reason).toBe("submitted");
});

test("the journal grows by the same bytes a step, however long the trial", async () => {
  const bytes = async (steps) => {
    const { journal } = await run(() => bash("print prose 500"), { limits: { steps } });
    return JSON.stringify(journal.events.slice(1)).length / steps;
  };
  expect((await bytes(100)) / (await bytes(10))).toBeLessThan(1.05);
});
