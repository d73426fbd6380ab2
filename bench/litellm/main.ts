import { existsSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { frozenExperiment } from "../../rig/swetrial.ts";
import { freePort } from "../../src/controller/private-redis.ts";
import { ensureDemoImage } from "../../src/demo/image.ts";
import { type ModelRequest, startModelServer } from "../../src/demo/model-server.ts";
import { isCompaction, playCommands } from "../../src/demo/model-server-script.ts";
import { demoFixes, demoTasks } from "../../src/demo/tasks.ts";
import { eventsOf } from "../../src/formats/journal.ts";
import { costOf } from "../../src/formats/spend.ts";
import { startServer } from "../llama/server.ts";
import { outPath, run, workFolder } from "../shell.ts";

// Runs trials through the LiteLLM proxy, which translates between our API clients and the scripted server.

const VERSION = "1.108.22";
const PRICES = { input: 4, cached_input: 0.4, cache_write: 5, output: 20 };
/** By the API that LiteLLM speaks to the scripted server. */
const MODELS = { messages: "scripted-claude", chat: "scripted-open" };
const ROUTES = [
  ["chat", "messages"],
  ["responses", "messages"],
  ["messages", "messages"],
  ["messages", "chat"],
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
  const route = (name: string, provider: string, api_base: string) => ({
    model_name: name,
    litellm_params: { model: `${provider}/${name}`, api_base, api_key: "scripted-key" },
  });
  const model_list = [
    route(MODELS.messages, "anthropic", upstream.replace("/v1", "")),
    route(MODELS.chat, "hosted_vllm", upstream),
  ];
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
for (const [api, upstream] of ROUTES) {
  const billedBefore = costOf(server.totals.usage, PRICES);
  const model = { name: MODELS[upstream], api, prices: PRICES };
  const arms = Object.fromEntries(CONTEXTS.map((context) => [context.strategy, { context }]));
  // No route is to read what another has cached.
  const instructions = `This is ${api} to ${upstream}.`;
  const experiment = await frozenExperiment(tasks, proxy.url, { model, arms, instructions });
  console.error(`Running ${api} to ${upstream} in ${experiment.cwd}`);
  await experiment.run(2);
  const trials = experiment.trials();
  const calls = trials.flatMap((trial) => eventsOf(trial.events(), "call"));
  const total = (part: "input" | "cached_input") => calls.reduce((sum, { usage }) => sum + (usage?.[part] ?? 0), 0);
  const withReplies = requests.splice(0).filter((one) => !isCompaction(one) && one.messages.at(-1)?.role === "tool");
  rows.push({
    route: `${api} to ${upstream}`,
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
