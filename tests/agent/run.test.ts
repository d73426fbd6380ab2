import { expect, test } from "vitest";
import { until } from "../../rig/until.ts";
import { playCommands, taskOf } from "../../src/demo/model-server-script.ts";
import { experiment, RUN } from "../support/experiment.ts";

const tight = (strategy) => ({ context: { strategy, limit: 8000, threshold: 3000 } });

test.concurrent("each strategy compacts in a real container, and a command that kills one twice is a scored exit", async () => {
  const commands = ["date +%N > stamp", "seq 900", ["seq 901", "rm stamp"], "seq 902", "seq 903"];
  const arms = { handoff: tight("handoff"), structured: tight("structured"), mask: tight("mask") };
  // The container cannot go on without its tools.
  const meddle = (request) =>
    request.messages[0].text.endsWith("Kill it.")
      ? playCommands(request, ["echo kept > note.txt", "mv /usr/bin /usr/gone"])
      : undefined;
  await using x = await experiment({ commands, meddle, arms: { ...arms, killer: { instructions: "Kill it." } } });
  await x.ok(...RUN);
  const [handoff, killer, mask, structured] = x.results();
  for (const { exit_reason, resolved, measures } of [handoff, mask, structured]) {
    expect([exit_reason, resolved, measures.steps]).toEqual(["submitted", true, commands.length + 2]);
    expect(measures.compactions).toBeGreaterThan(0);
  }
  expect(x.results().reduce((sum, { cost }) => sum + cost, 0)).toBeCloseTo(x.billed(), 9);

  expect(killer).toMatchObject({ arm: "killer", exit_reason: "container_killed", resolved: false });
  expect(x.events("exit")[1].patch).toContain("+kept");
  expect(x.events("container_died")).toMatchObject([{ action: 2 }, { action: 2 }]);
});

test.concurrent("after Ctrl-C an agent finds the names that it saw or, past the cap, starts again on record", async () => {
  const held = new Set();
  const make = "git commit -q --allow-empty -m $RANDOM; git rev-parse HEAD | tee $(mktemp); echo /tmp/tmp.*";
  function meddle(request, reply) {
    if (reply.text === "scripted_step_1") {
      const isSecondTask = taskOf(request).includes(x.rows[1].problem_statement.trim());
      return playCommands(request, [`${make}; truncate -s ${isSecondTask ? "40M" : 0} /tmp/zeros`]);
    }
    if (reply.text !== "scripted_step_2") return reply;
    if (!held.has(request.prompt_cache_key)) return new Promise(() => held.add(request.prompt_cache_key));
    const [, hash, file] = /(\w{40})\n(\S+)/.exec(request.messages.at(-1).text);
    const fix = reply.tool_calls[0].arguments.command;
    return playCommands(request, ["", `git cat-file -e ${hash} && grep ${hash} ${file} || exit\n${fix}`]);
  }
  await using x = await experiment({ tasks: 2, meddle, limits: { steps: 3 } });
  const first = x.start(...RUN);
  await until(() => held.size === 2);
  first.child.kill("SIGINT");
  await first.ended;

  await x.ok(...RUN);
  const results = x.results();
  expect(results).toMatchObject([
    { resolved: true, exit_reason: "submitted", resumes: 1, restarts: 0, measures: { steps: 3 } },
    { resolved: true, exit_reason: "submitted", resumes: 0, restarts: 1, measures: { steps: 3 } },
  ]);
  expect(x.events("restart")[0].reason).toContain("/tmp/zeros");
  const beforeRestart = x.journals()[1].find(({ type }) => type === "call").cost;
  expect(results[0].cost + results[1].cost + beforeRestart).toBeCloseTo(x.billed(), 9);
  await x.ok("verify", "x");
});
