import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { report } from "../api/report.ts";
import { scriptedEnvironment, TINY_ARM, writeScriptedExperiment, writeTinyAgent } from "../demo/experiment.ts";
import { ensureDemoImage } from "../demo/image.ts";
import { startModelServer } from "../demo/model-server.ts";
import { demoScript } from "../demo/script.ts";
import { demoTasks } from "../demo/tasks.ts";
import { packagePath } from "../formats/installation.ts";
import { toTerminal } from "../report/formats/terminal.ts";
import { rateTable } from "../report/rate-table.ts";

const WINDOW = { limit: 8000, threshold: 4000 };
const SETTINGS = {
  title: "Demo with a scripted model",
  arms: {
    full: { context: { strategy: "none" } },
    handoff: { context: { strategy: "handoff", ...WINDOW } },
    structured: { context: { strategy: "structured", ...WINDOW } },
    outside: TINY_ARM,
  },
  comparisons: ["handoff", "structured", "outside"].map((arm) => ({ arm, baseline: "full" })),
};
const STEPS = ["register demo", "controls demo", "freeze demo", "run demo --split formal", "verify demo"];

const FROM_CHECKOUT = process.env.npm_lifecycle_event === "start";

export default async function (): Promise<void> {
  console.error("Six small bugs, for our agent under three context strategies and for a tiny outside agent.");
  console.error("The containers, the queue and the harness are real. The model is scripted, and costs nothing.");
  const tasks = demoTasks(await ensureDemoImage());
  const cwd = await mkdtemp(join(tmpdir(), "swetrial-demo-"));
  await writeScriptedExperiment(cwd, "demo", tasks, SETTINGS);
  await writeTinyAgent(cwd);
  await using model = await startModelServer(demoScript(tasks));

  for (const step of STEPS) {
    console.error(`\n$ swetrial ${step}`);
    const code = await swetrial(step, cwd, scriptedEnvironment(model.url));
    if (code !== 0)
      throw new Error(`The demo stopped at \`swetrial ${step}\`. \`swetrial doctor\` checks this machine.`);
  }
  const table = rateTable(await report("demo", { root: cwd })).filter(({ kind }) => kind === "table");
  // With the table, this fits a terminal of 24 lines.
  console.log(`
${toTerminal(table)}
The model was scripted, so these figures say nothing about any real model or agent.

To see every trial, step by step${FROM_CHECKOUT ? " (first `npm link` here, to put swetrial on your PATH)" : ""}:
  cd ${cwd}
  swetrial view demo      # or, in the terminal: swetrial report demo

For a real run, in a folder of your own:
  export OPENAI_API_KEY=...
  swetrial init mine      # then edit experiments/mine.yaml
  swetrial doctor mine
  swetrial register mine
  swetrial run mine --split tuning`);
}

async function swetrial(step: string, cwd: string, env: NodeJS.ProcessEnv): Promise<number | null> {
  const args = [packagePath("dist/src/cli/main.js"), ...step.split(" ")];
  const child = spawn(process.execPath, args, { cwd, env, stdio: "inherit" });
  // The demo must outlive the command, which has containers to remove. The terminal sends Ctrl-C to both of them.
  const wait = () => {};
  const stop = () => child.kill("SIGTERM");
  process.on("SIGINT", wait).on("SIGTERM", stop);
  const [code] = await once(child, "exit");
  process.off("SIGINT", wait).off("SIGTERM", stop);
  return code;
}
