import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { outPath, run, workFolder } from "../../rig/shell.ts";
import { frozenExperiment } from "../../rig/swetrial.ts";
import { freePort } from "../../src/controller/private-redis.ts";
import { ensureDemoImage } from "../../src/demo/image.ts";
import { type ModelRequest, startModelServer } from "../../src/demo/model-server.ts";
import { isCompaction, playCommands } from "../../src/demo/model-server-script.ts";
import { demoFixes, demoTasks } from "../../src/demo/tasks.ts";
import { eventsOf } from "../../src/formats/journal.ts";
import { costOf } from "../../src/formats/spend.ts";
import { startServer } from "../llama/server.ts";

// Runs trials through the LiteLLM proxy, which translates between our API clients and the scripted server.

const VERSION = "1.108.22";
const PRICES = { input: 4, cached_input: 0.4, cache_write: 5, output: 20 };
/** Our API, the API that LiteLLM speaks to the scripted server, and LiteLLM's name for the model. */
const ROUTES = [
  ["chat", "messages", "scripted-claude"],
  ["chat", "messages", "scripted-alias"],
  ["responses", "messages", "scripted-claude"],
  ["messages", "messages", "scripted-claude"],
  ["messages", "chat", "scripted-open"],
] as const;
const LIMITED = { limit: 10_000, threshold: 5000 };
const CONTEXTS = [
  { strategy: "none" },
  ...["handoff", "structured", "mask"].map((strategy) => ({ strategy, ...LIMITED })),
];
/** It would otherwise fetch these from GitHub. */
const LOCAL_FILES = [
  "MODEL_COST_MAP",
  "ANTHROPIC_BETA_HEADERS",
  "AUTOROUTER_PRESETS",
  "BLOG_POSTS",
  "POLICY_TEMPLATES",
];

async function startProxy(upstream: string) {
  const python = outPath("litellm");
  if (!existsSync(`${python}/bin/litellm`)) {
    await run("python3", ["-m", "venv", python]);
    await run(`${python}/bin/pip`, ["install", "--quiet", "--only-binary", ":all:", `litellm[proxy]==${VERSION}`]);
  }
  const claude = { model: "anthropic/scripted-claude", api_base: upstream.replace("/v1", "") };
  const open = { model: "hosted_vllm/scripted-open", api_base: upstream };
  const model_list = Object.entries({ claude, alias: claude, open }).map(([name, params]) => ({
    model_name: `scripted-${name}`,
    litellm_params: { ...params, api_key: "scripted-key" },
  }));
  const folder = workFolder("litellm");
  const config = join(folder, "config.yaml");
  writeFileSync(config, JSON.stringify({ model_list, litellm_settings: { telemetry: false } }));
  const offline = Object.fromEntries(LOCAL_FILES.map((name) => [`LITELLM_LOCAL_${name}`, "True"]));
  const env = {
    ...offline,
    HOME: folder,
    HF_HUB_OFFLINE: "1",
    LITELLM_MODE: "PRODUCTION",
    LITELLM_MASTER_KEY: "scripted-key",
  };
  return startServer(`${python}/bin/litellm`, ["--config", config], await freePort(), env);
}

const tasks = demoTasks(await ensureDemoImage()).slice(0, 1);
const fix = demoFixes()[tasks[0]?.instance_id ?? ""]?.right ?? "";
const commands = [...Array.from({ length: 6 }, (_, step) => `seq ${step}000 ${step}780`), fix];
const requests: ModelRequest[] = [];
await using server = await startModelServer((request) => {
  requests.push(request);
  return { ...playCommands(request, commands), reasoning: "Think it over. ".repeat(10) };
});
await using proxy = await startProxy(server.url);

const rows = [];
for (const [api, upstream, name] of ROUTES) {
  const route = `${api} to ${upstream}, as ${name}`;
  const billedBefore = costOf(server.totals.usage, PRICES);
  const model = { name, api, prices: PRICES };
  const arms = Object.fromEntries(CONTEXTS.map((context) => [context.strategy, { context }]));
  // No route is to read what another has cached.
  const instructions = `This is ${route}.`;
  const experiment = await frozenExperiment(tasks, proxy.url, { model, arms, instructions });
  console.error(`Running ${route}, in ${experiment.cwd}`);
  await experiment.run(2);
  const trials = experiment.trials();
  const calls = trials.flatMap((trial) => eventsOf(trial.events(), "call"));
  const total = (part: "input" | "cached_input") => calls.reduce((sum, { usage }) => sum + (usage?.[part] ?? 0), 0);
  const withReplies = requests.splice(0).filter((one) => !isCompaction(one) && one.messages.at(-1)?.role === "tool");
  rows.push({
    route,
    resolved: trials.filter(({ resolved }) => resolved).length,
    compactions: trials.reduce((sum, { measures }) => sum + (measures?.compactions ?? 0), 0),
    cached: (total("cached_input") / total("input")).toFixed(2),
    thinking_back: withReplies.every(({ pieces }) => pieces.join().includes("Think it over.")),
    ours: calls.reduce((sum, { cost }) => sum + (cost ?? Number.NaN), 0).toFixed(6),
    billed: (costOf(server.totals.usage, PRICES) - billedBefore).toFixed(6),
  });
}
console.table(rows);

const wrong = rows.filter(
  (row) =>
    row.resolved < CONTEXTS.length ||
    !row.compactions ||
    !Number(row.cached) ||
    !row.thinking_back ||
    row.ours !== row.billed,
);
if (wrong.length > 0) throw new Error(`These routes failed: ${wrong.map(({ route }) => route).join(", ")}.`);
