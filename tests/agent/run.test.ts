import { expect, test } from "vitest";
import { experiment, RUN } from "../support/experiment.ts";

const tight = (strategy) => ({ context: { strategy, limit: 8000, threshold: 3000 } });

test("each strategy compacts in a real container, and the fix still resolves", async () => {
  const commands = ["date +%N > stamp", "seq 900", ["seq 901", "rm stamp"], "seq 902", "seq 903"];
  const arms = { handoff: tight("handoff"), structured: tight("structured"), mask: tight("mask") };
  await using x = await experiment({ commands, arms });
  await x.ok(...RUN);
  const results = x.results();
  expect(results.map(({ arm }) => arm)).toEqual(["handoff", "mask", "structured"]);
  for (const { exit_reason, resolved, measures } of results) {
    expect([exit_reason, resolved, measures.steps]).toEqual(["submitted", true, commands.length + 2]);
    expect(measures.compactions).toBeGreaterThan(0);
  }
  expect(results.reduce((sum, { cost }) => sum + cost, 0)).toBeCloseTo(x.billed(), 9);
});

test("a command that kills its container twice is a scored exit, with the patch from the journal", async () => {
  // The container cannot go on without its tools.
  await using x = await experiment({ commands: ["echo kept > note.txt", "mv /usr/bin /usr/gone"] });
  await x.ok(...RUN);
  expect(x.results()).toMatchObject([{ exit_reason: "container_killed", resolved: false }]);
  expect(x.events("exit")[0].patch).toContain("+kept");
  expect(x.events("container_died")).toMatchObject([{ action: 2 }, { action: 2 }]);
});
