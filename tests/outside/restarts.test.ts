import { setTimeout as sleep } from "node:timers/promises";
import { expect, test } from "vitest";
import { Pause } from "../../src/formats/errors.ts";
import { checkAgent } from "../../worker/agents/outside/check.ts";
import { solve } from "../../worker/agents/solve.ts";
import { ContainerDied } from "../../worker/docker/first-process.ts";
import { refusal, serve } from "../agent/support.ts";
import { RUN } from "../support/experiment.ts";
import { agents, outsideTrial, trialOf } from "./support.ts";

test("an agent that fails before its first call pauses the run, with its words, and is not scored", async () => {
  await using server = await serve([]);
  const trial = await outsideTrial(
    `console.error("No such setting."); await post({}, { path: "/v1/messages" }); process.exit(2);`,
  );
  const error = await solve(trial).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(Pause);
  expect(error.message).toMatch(
    /exited with 2 before its first model call.*No such setting\..*set model\.api to messages/s,
  );
  expect([trial.exit, server.requests]).toEqual([undefined, []]);

  // What `doctor` runs finds the same.
  const { config } = trial;
  await expect(checkAgent(trial, config.agent, config)).rejects.toThrow(/No such setting.*model\.api to messages/s);
  const mended = { ...config, model: { ...config.model, api: "messages" } };
  expect(await checkAgent(trial, config.agent, mended)).toBe("main.mjs is installed, and makes its first request");
});

test("a spent budget cuts the trial, which starts again on record, with its spend kept", async () => {
  const meddle = () => ({ text: "Dear.", usage: { output: 2000 } });
  const program = `bash("echo run >> runs.txt"); for (const word of ["one", "two", "three"]) await say(word);`;
  await using x = await agents({ mine: program }, { meddle, limits: { budget: 0.1 } });
  const { stderr } = await x.run(...RUN);
  expect(stderr).toContain("The budget of $0.1 has no room");
  expect([x.results(), x.server.totals.calls]).toEqual([[], 2]);
  const lost = x.billed();

  x.edit({ limits: { budget: 1 } });
  await x.ok("register", "x");
  await x.ok(...RUN);
  const trial = trialOf(x, "mine");
  expect(trial).toMatchObject({ exit_reason: "submitted", restarts: 1, measures: { steps: 3 } });
  expect(trial.patch.match(/^\+run$/gm)).toHaveLength(1);
  expect(trial.cost).toBeCloseTo(x.billed() - lost, 9);
  expect(trial.events("call").reduce((sum, { cost }) => sum + cost, 0)).toBeCloseTo(x.billed(), 9);
});

test("an agent that gives up during the provider's fault is not scored for it", async () => {
  let runs = 0;
  await using server = await serve(({ messages }) => {
    if (messages.at(-1).text === "one") return { text: ++runs === 1 ? "Hurry." : "Wait." };
    return runs === 1 ? refusal(429, "Slow down.", { "retry-after-ms": "300" }) : { text: "Done." };
  });
  const trial = await outsideTrial(`const hurry = (await say("one")).text.includes("Hurry.");
    await say("two", { signal: hurry ? AbortSignal.timeout(2000) : null });`);
  trial.backoff.start = sleep;
  await expect(solve(trial)).rejects.toThrow("gave up on a call");
  await solve(trial);
  expect([trial.exit.reason, trial.of("restart").length, server.totals.calls]).toEqual(["submitted", 1, 3]);
});

test("a container that dies twice at the same step is scored, and once is not", async () => {
  await using _ = await serve(() => ({ text: "Go on." }));
  const trial = await outsideTrial(`await say("one"); bash("mv /usr/bin /usr/gone");`);
  await expect(solve(trial)).rejects.toThrow(ContainerDied);
  await solve(trial);
  expect(trial.exit).toMatchObject({ reason: "container_killed", patch: "" });
  expect(trial.of("restart")).toHaveLength(1);
});
