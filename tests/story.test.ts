import { renameSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { ensureDemoImage } from "../src/demo/image.ts";
import { startModelServer } from "../src/demo/model-server.ts";
import { playCommands, taskOf } from "../src/demo/model-server-script.ts";
import { demoFixes, demoTasks } from "../src/demo/tasks.ts";
import { readLines } from "../src/formats/jsonl.ts";
import * as api from "../src/index.ts";
import { connectDocker, enginePlatform } from "../worker/docker/docker.ts";
import { userFolder } from "./support/cli.ts";
import { PRICES } from "./support/experiment.ts";

// About 15,500 tokens: with the prompts, too much for a 16K context, and not for a 24K one.
const LONG_LOG = " the".repeat(15_500);

test("the study's story, from registration to a post hoc rerun", { timeout: 600_000 }, async () => {
  const tasks = demoTasks(await ensureDemoImage());
  const [tuned, broken, plain, longAndFixed, longAndNot] = tasks.map((task) => task.instance_id);
  const dataset = tasks.map((task) => ({
    ...task,
    ...(task.instance_id === broken && { FAIL_TO_PASS: ["a test that the image lacks"] }),
    ...([longAndFixed, longAndNot].includes(task.instance_id) && {
      problem_statement: task.problem_statement + LONG_LOG,
    }),
  }));

  const asked = [];
  await using server = await startModelServer((request) => {
    const { instance_id } = tasks.find((task) => taskOf(request).includes(task.problem_statement.trim()));
    asked.push(instance_id);
    return playCommands(request, [demoFixes()[instance_id][instance_id === longAndNot ? "wrong" : "right"]]);
  });
  const tasksAsked = () => new Set(asked.splice(0));

  using folder = userFolder({ "tasks.json": dataset }, { OPENAI_API_KEY: "key", OPENAI_BASE_URL: server.url });
  const platform = await enginePlatform(connectDocker());
  const edit = (arm) =>
    folder.write("experiments/study.yaml", {
      dataset: { source: "tasks.json" },
      sample: { formal: [broken, plain, longAndFixed, longAndNot], tuning: [tuned] },
      platform,
      grading: { network: false },
      model: { name: "scripted", prices: PRICES },
      arms: { structured: { context: { strategy: "structured", limit: 16000, threshold: 12000 }, ...arm } },
    });
  const run = (split) => ["run", "study", "--split", split];
  // Steps that run no trial go through the API, which saves starting a process for each.
  const root = folder.path;
  const report = (split) => api.report("study", { root, split });
  const refusalOfRun = async () => {
    const error = await api.run("study", { root, split: "formal" }).catch((thrown) => thrown);
    expect(error).toBeInstanceOf(api.Refusal);
    return error.message;
  };

  edit({ limits: { steps: 1 } });
  await api.register("study", { root });
  expect(await folder.ok("controls", "study")).toMatch(new RegExp(`4 of 5 tasks passed.*${broken}: The gold`, "s"));

  // Two tuning passes, kept apart.
  await folder.ok(...run("tuning"));
  edit({});
  await folder.ok(...run("tuning"));
  expect(tasksAsked()).toEqual(new Set([tuned]));
  const passes = (await report("tuning")).arms;
  expect(passes.map((pass) => pass.exit_reasons)).toEqual([{ submitted: 1 }, { step_limit: 1 }]);

  expect(await refusalOfRun()).toContain("swetrial freeze study");
  await api.freeze("study", { root });
  edit({ limits: { steps: 500 } });
  expect(await refusalOfRun()).toContain("arms.structured.limits.steps: 250 -> 500");
  expect(tasksAsked().size).toBe(0);

  edit({});
  await folder.ok(...run("formal"));
  expect(tasksAsked()).toEqual(new Set([plain]));
  const registered = { name: "structured", standing: "registered", tasks: 3, resolved: 1 };
  expect((await report()).arms).toMatchObject([{ ...registered, exit_reasons: { context_overflow: 2 } }]);

  edit({ on_overflow: { limit: 24000, threshold: 18000 } });
  expect(await refusalOfRun()).toContain("swetrial amend study");
  expect(await folder.ok("amend", "study", "--reason", "Two tasks overflowed")).toContain("amendment 1, post hoc");
  await folder.ok(...run("formal"));
  expect(tasksAsked()).toEqual(new Set([longAndFixed, longAndNot]));

  const { arms, provenance } = await report();
  expect(arms).toMatchObject([registered, { standing: "post_hoc", tasks: 3, resolved: 2, reruns: 2 }]);
  expect(provenance.amendments).toMatchObject([{ class: "post_hoc", reason: "Two tasks overflowed" }]);
  expect(await folder.ok("report", "study")).toMatch(/structured .*33\.3%.*\n.*post hoc.*66\.7%/);
  expect(folder.read("preregistration/study/plan.md")).toMatch(new RegExp(`${broken}.*Amendment 1: post hoc`, "s"));
  expect(await folder.ok("verify", "study")).toContain("2 tuning, 5 formal, 12 controls");

  // A result that was not liked cannot be rolled again.
  const { trial } = readLines(join(folder.path, "results/study/index.jsonl")).findLast(
    (entry) => entry.trial.task === longAndNot,
  );
  const path = `results/study/formal/structured/${trial.config}/${longAndNot}/1`;
  renameSync(join(folder.path, path), join(folder.path, "thrown away"));
  expect(await refusalOfRun()).toContain(path);
  expect(await folder.run("verify", "study")).toMatchObject({ code: 2, stderr: expect.stringContaining(path) });
  expect(tasksAsked().size).toBe(0);
});
