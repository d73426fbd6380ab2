import { expect, test } from "vitest";
import { readExperiment } from "../../src/experiment/experiment-file.ts";
import { resolveSettings } from "../../src/experiment/resolve.ts";
import { Experiment } from "../../src/formats/experiment.ts";
import { checkAgent } from "../../worker/agents/outside/check.ts";
import { connectDocker } from "../../worker/docker/docker.ts";
import { RUN } from "../support/experiment.ts";
import { agents, trialOf } from "./support.ts";

test("an agent that fails before its first call pauses the run, with its words, and is not scored", async () => {
  const program = `console.error("No such setting."); await post({}, { path: "/v1/messages" }); process.exit(2);`;
  await using x = await agents({ broken: program });
  const { code, stderr } = await x.run(...RUN);
  expect(code).toBe(1);
  expect(stderr).toMatch(/exited with 2 before its first model call.*No such setting\..*set model\.api to messages/s);
  expect(x.results()).toEqual([]);
  expect(x.server.totals.requests).toBe(0);

  // What `doctor` runs finds the same.
  const { config } = resolveSettings(readExperiment(new Experiment(x.path, "x"), []), []).arms[0];
  const engine = { docker: connectDocker(), image: x.rows[0].image, signal: new AbortController().signal };
  await expect(checkAgent(engine, config.agent, config)).rejects.toThrow(/No such setting.*model\.api to messages/s);
  const mended = { ...config, model: { ...config.model, api: "messages" } };
  expect(await checkAgent(engine, config.agent, mended)).toBe("broken.mjs is installed, and makes its first request");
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

test("an agent that gives up during the provider's fault is not scored, and one whose container dies twice is", async () => {
  let runs = 0;
  function meddle({ model, messages }) {
    if (model !== "hasty") return undefined;
    if (messages.at(-1).text === "one") return { text: ++runs === 1 ? "Hurry." : "Wait." };
    if (runs > 1) return undefined;
    return { status: 429, headers: { "retry-after-ms": "300" } };
  }
  const hasty = `const hurry = (await say("one")).text.includes("Hurry.");
    await say("two", { signal: hurry ? AbortSignal.timeout(2000) : null });`;
  await using x = await agents({ hasty, killer: `await say("one"); bash("mv /usr/bin /usr/gone");` }, { meddle });
  await x.ok(...RUN);
  expect(trialOf(x, "hasty")).toMatchObject({ exit_reason: "submitted", restarts: 1, measures: { steps: 2 } });
  expect(trialOf(x, "killer")).toMatchObject({ exit_reason: "container_killed", outcome: "empty_patch", restarts: 1 });
  expect(x.server.totals.calls).toBe(3 + 2);
});
