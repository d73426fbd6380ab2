import { setImmediate as tick } from "node:timers/promises";
import { expect, test } from "vitest";
import { Pace } from "../../worker/jobs/pace.ts";
import { Turns } from "../../worker/jobs/turns.ts";

const ROOMY = { trials: 1000, overloaded: false };
const USAGE = { input: 2000, cached_input: 1000, output: 100 };

/** A worker on which every trial makes one call a round. `latency` gives a call's time from the trials at once. */
function worker({ room = () => ROOMY, latency = () => 2000, budgetLeft = Infinity, minutes = Infinity } = {}) {
  const config = { model: { name: "scripted" }, limits: { steps: 250, trial_minutes: minutes } };
  const pace = new Pace({ turns: 4, room }, () => {});
  const turns = new Turns(4);
  const trials = [];
  const join = () => pace.watch({ events: [], budgetLeft, async append() {} }, turns.join(), config);
  return {
    pace,
    join,
    async rounds(count) {
      for (let round = 0; round < count; round++) {
        while (trials.length < pace.atOnce) trials.push(join());
        while (trials.length > pace.atOnce) trials.pop()[Symbol.dispose]();
        for (const trial of trials) {
          await trial.append({ type: "call", ms: latency(trials.length), usage: USAGE });
          await trial.append({ type: "request", worst_cost: 1 });
        }
      }
      return pace.atOnce;
    },
  };
}

test("trials that mostly wait for the model soon run by the dozen, and never more than 128", async () => {
  expect(await worker().rounds(3)).toBeGreaterThanOrEqual(64);
  expect(await worker().rounds(10)).toBe(128);
});

test("a server that answers one call at a time is not buried", async () => {
  const serial = worker({ latency: (trials) => trials * 2000 });
  for (let round = 0; round < 30; round++) expect(await serial.rounds(1)).toBeLessThanOrEqual(24);
});

test.each([
  [600_000, 4],
  [20_000, 24],
])("where answers slow to %i ms, %i of 24 trials go on, and the rest as those end", async (slowMs, goingOn) => {
  const { join } = worker({ minutes: 120 });
  const trials = Array.from({ length: 24 }, join);
  const calling = new Set();
  async function step(trial, ms) {
    calling.delete(trial);
    await trial.append({ type: "call", ms, usage: USAGE });
    trial.append({ type: "request" }).then(() => calling.add(trial));
    await tick();
  }
  for (const trial of trials) await step(trial, 2000);
  for (let round = 0; round < 10; round++) for (const trial of [...calling]) await step(trial, slowMs);
  expect(calling.size).toBe(goingOn);
  // A set's loop also visits what is added meanwhile.
  for (const trial of calling) await tick(trial[Symbol.dispose]());
  expect(calling.size).toBe(24);
});

test("gradings leave half of the turns to trials that are between two calls", async () => {
  const { pace, rounds } = worker();
  expect(pace.gradingTurns).toBe(4);
  await rounds(1);
  expect(pace.gradingTurns).toBe(2);
});

test("memory, disk and an overloaded processor hold the number down", async () => {
  expect(await worker({ room: (running) => ({ ...ROOMY, trials: 10 - running }) }).rounds(6)).toBe(10);
  expect(await worker({ room: () => ({ ...ROOMY, trials: -5 }) }).rounds(6)).toBe(1);
  expect(await worker({ room: () => ({ ...ROOMY, overloaded: true }) }).rounds(6)).toBe(4);
});

test("no more trials run than the budget has room for", async () => {
  expect(await worker({ budgetLeft: 20 }).rounds(6)).toBe(20);
  expect(await worker({ budgetLeft: 1 }).rounds(6)).toBe(4);
});

test("calls that are refused together halve the number once, and it then grows slowly", async () => {
  const { pace, join, rounds } = worker();
  await rounds(10);
  for (let call = 0; call < 5; call++) await join().append({ type: "call_failed", overflow: false });
  expect(pace.atOnce).toBe(64);
  expect(await rounds(3)).toBeLessThanOrEqual(67);
});

test("however many trials have their answers, only four go on to run a command", async () => {
  const { join } = worker();
  const trials = Array.from({ length: 10 }, join);
  const working = [];
  for (const trial of trials) trial.append({ type: "call", ms: 1, usage: null }).then(() => working.push(trial));
  await tick();
  expect(working).toEqual(trials.slice(0, 4));
  await trials[0].append({ type: "request" });
  await tick();
  expect(working).toEqual(trials.slice(0, 5));
});
