import { setTimeout as sleep } from "node:timers/promises";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { until } from "../../rig/until.ts";
import { isCompaction } from "../../src/demo/model-server-script.ts";
import { Pause } from "../../src/formats/errors.ts";
import { sha256 } from "../../src/formats/hash.ts";
import { eventsOf } from "../../src/formats/journal.ts";
import { solve } from "../../worker/agents/solve.ts";
import { ContainerDied } from "../../worker/docker/first-process.ts";
import { OutputAllowance } from "../../worker/trial/allowance.ts";
import {
  asksForPatch,
  bash,
  filler,
  memorySandbox,
  memoryTrial,
  OVERFLOW,
  patchFor,
  run,
  serve,
  submit,
} from "./support.ts";

/** An erratic model whose answer depends on nothing but the request's bytes and the seed. */
const erratic = (seed) => (request) => {
  const [die, size] = Buffer.from(sha256(seed + request.body), "hex");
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
      numRuns: Math.ceil(Number(process.env.SWETRIAL_TRIALS ?? 40) / 20),
      endOnFailure: true,
    });
    expect([...cutAfter]).toEqual(expect.arrayContaining(["request", "call", "action", "files"]));
    expect(cutAfter.has("compaction")).toBe(strategy !== "none");
  },
  3_600_000,
);

test("no command runs again, and the files come from the journal", async () => {
  const whole = await run([bash("random a.py"), bash("ls")]);
  const resumed = await run([], { events: whole.journal.events.slice(0, -1) });
  expect(resumed.commands).toEqual([]);
  expect(resumed.exit.patch).toBe(whole.exit.patch);
});

test("a trial whose image has been pinned anew starts again", async () => {
  const { journal } = await run([bash("write a.py 1")]);
  const resumed = await run([], { events: journal.events.slice(0, -1), image: "sha256:1" });
  expect([resumed.of("restart").length, resumed.of("start").at(-1).image, resumed.exit.patch]).toEqual([
    1,
    "sha256:1",
    "",
  ]);
});

describe("an action whose files were lost", () => {
  /** Resumes a journal that ends with an action that printed `output`, and perhaps with the reply to it. */
  async function resumeAfter(output, { answered, claim = [] }) {
    const { journal } = await run([bash("write a.py 1"), bash("ls")]);
    const [, reply] = eventsOf(journal.events, "call");
    const events = journal.events
      .slice(0, journal.events.indexOf(reply) + (answered ? 1 : 0))
      .filter(({ type }) => type !== "files")
      .map((event) => (event.type === "action" ? { ...event, output } : event));
    return run([bash("write b.py 2")], { events: [...claim, ...events], limits: { steps: 2 } });
  }

  test("runs again, and the trial goes on if its output is the same", async () => {
    const resumed = await resumeAfter("ran write a.py 1\n", { answered: true });
    expect([resumed.of("restart"), resumed.of("rerun"), resumed.exit.patch]).toEqual([[], [], "a.py=1"]);
  });

  test("shows the model its new output, if the old one was not answered", async () => {
    const resumed = await resumeAfter("OLD", { answered: false });
    expect(resumed.requests[0].messages.at(-1).text).toContain("ran write a.py 1");
    expect(resumed.requests[0].body).not.toContain("OLD");
    expect([resumed.of("restart"), resumed.exit.patch]).toEqual([[], "a.py=1\nb.py=2"]);
  });

  test("otherwise restarts the trial, with its limits whole again", async () => {
    const resumed = await resumeAfter("OLD", { answered: true });
    expect(resumed.of("restart")).toMatchObject([{ reason: expect.stringContaining("action 1") }]);
    expect(resumed.requests[0].messages).toHaveLength(2);
    expect(resumed.exit).toMatchObject({ reason: "submitted", patch: "b.py=2" });
  });

  test("never restarts a trial of version 1", async () => {
    const claim = [{ type: "claim", worker: "old", code: "old", at: 0 }];
    const resumed = await resumeAfter("OLD", { answered: true, claim });
    expect([resumed.of("restart"), resumed.exit.patch]).toEqual([[], "a.py=1"]);
  });

  test("has no reply in the journal, however slowly its files are saved", async () => {
    const sandbox = memorySandbox();
    const slow = { ...sandbox, save: (store) => sleep(200).then(() => sandbox.save(store)) };
    const { journal } = await run([bash("ls")], { openSandbox: async () => slow });
    const order = journal.events.map(({ type }) => type).filter((type) => ["call", "files"].includes(type));
    expect(order).toEqual(["call", "files", "call"]);
  });
});

describe("a dead container", () => {
  test("gets no further call, and the same command killing it twice is a scored exit", async () => {
    await using server = await serve([bash("write a.py 1"), bash("die")]);
    const trial = memoryTrial();
    await expect(solve(trial)).rejects.toThrow(ContainerDied);
    expect(trial.exit).toBeUndefined();
    await solve(trial);
    expect(trial.exit).toMatchObject({ reason: "container_killed", patch: "a.py=1" });
    expect(server.requests).toHaveLength(2);
  });

  test("is not the agent's doing between commands, or once at each of several", async () => {
    const victims = ["write b.py 2", "write c.py 3"];
    const trial = memoryTrial({
      async openSandbox() {
        const sandbox = trial.sandboxes[trial.sandboxes.push(memorySandbox()) - 1];
        const { run } = sandbox;
        return Object.assign(sandbox, {
          run: (command) => run(command === victims[0] && victims.shift() ? "die" : command),
        });
      },
    });
    const replies = [bash("write a.py 1"), bash("write b.py 2"), bash("write c.py 3"), submit()];
    await using server = await serve(async () => {
      if (replies.length === 3) {
        await until(() => trial.of("files").length === 1);
        trial.sandboxes[0].ended = true;
      }
      return replies.shift();
    });
    for (let death = 0; death < 3; death++) await expect(solve(trial)).rejects.toThrow(ContainerDied);
    await solve(trial);
    expect(trial.exit).toMatchObject({ reason: "submitted", patch: "a.py=1\nb.py=2\nc.py=3" });
    expect(server.requests).toHaveLength(4);
  });

  test("at the third restoring of the same files restarts the trial", async () => {
    const { journal } = await run([bash("write a.py 1")]);
    const attempt = [{ type: "claim", version: 2 }, { type: "fault" }];
    const openSandbox = async () => ({ ...memorySandbox(), restore: () => Promise.reject(new ContainerDied("Gone.")) });
    const resume = (...attempts) =>
      run([], { events: [...journal.events.slice(0, -1), ...attempts.flat()], openSandbox });
    expect((await resume(attempt)).error).toBeInstanceOf(ContainerDied);
    expect((await resume(attempt, attempt)).of("restart")).toMatchObject([{ reason: "Gone." }]);
  });
});

test("outputs are kept whole for 20 MB, and within 48 MB however many there are and however often a trial restarts", () => {
  const [allowance, events, kept] = [new OutputAllowance(), [], []];
  for (let action = 1; action <= 3000; action++) {
    kept.push(allowance.bytesAfter(events));
    events.push(action % 1000 ? { type: "action", output: "x".repeat(kept.at(-1)) } : { type: "restart" });
  }
  expect([kept[100], kept[900], kept[1000]]).toEqual([200_000, 200, 200_000]);
  expect(kept.reduce((sum, bytes) => sum + bytes)).toBeLessThan(48_000_000 + 3000 * 200);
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
