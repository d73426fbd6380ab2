import { posix } from "node:path";
import type { AgentConfig, AgentName, NamedAgent } from "../../../src/formats/agent.ts";
import type { TrialConfig } from "../../../src/formats/config.ts";
import { quote } from "../../docker/quote.ts";
import type { Mount } from "../../sandbox/sandbox.ts";
import {
  AGENT_FOLDER,
  filesBundle,
  NODE,
  NPM_FOLDER,
  nodeBundle,
  npmBundle,
  PYTHON,
  pythonBundle,
} from "./install/bundles.ts";
import { cpuOf } from "./install/packages.ts";
import { type InstallTarget, mountOf } from "./install/volume.ts";
import { claudeCode } from "./named/claude-code.ts";
import { codex } from "./named/codex.ts";
import { miniSweAgent } from "./named/mini-swe-agent.ts";
import type { Invocation, Recipe } from "./named/recipe.ts";
import { RELAY_ADDRESS } from "./tunnel/tunnel.ts";

const RECIPES: Record<AgentName, Recipe> = { "mini-swe-agent": miniSweAgent, codex, "claude-code": claudeCode };

const TASK_FILE = "/swetrial/task.md";
const COMMAND_FILE = "/swetrial/command.sh";
const DUMMY_KEY = "dummy";

/** An arm's agent, named or not, as a program in the task's container. */
export interface Program {
  /** Installs what the engine does not have yet. */
  mounts(engine: InstallTarget): Promise<Mount[]>;
  /** The text that the agent is given. */
  task(problem: string): string;
  /** A bash script that starts the agent. */
  script(task: string, window: number | null): string;
  litter: string[];
}

/** A recipe, applied to one arm. */
interface BoundRecipe extends Pick<Recipe, "litter" | "preamble"> {
  packages: ReturnType<Recipe["packages"]>;
  start(window: number | null): Invocation;
}

export function programOf(agent: AgentConfig, config: TrialConfig): Program {
  const { model, platform, instructions } = config;
  const recipe = "command" in agent ? commandRecipe(agent) : namedRecipe(agent, config);
  const { packages, start, preamble = "", litter = [] } = recipe;
  const { npm, pip } = packages;
  const given = {
    SWETRIAL_TASK_FILE: TASK_FILE,
    SWETRIAL_MODEL: model.name,
    SWETRIAL_AGENT_DIR: AGENT_FOLDER,
    SWETRIAL_NODE: NODE,
    SWETRIAL_NPM: npm ? NPM_FOLDER : null,
    SWETRIAL_PYTHON: pip ? PYTHON : null,
    OPENAI_BASE_URL: `${RELAY_ADDRESS}/v1`,
    OPENAI_API_KEY: DUMMY_KEY,
    ANTHROPIC_BASE_URL: RELAY_ADDRESS,
    ANTHROPIC_API_KEY: DUMMY_KEY,
  };
  return {
    mounts(engine) {
      const bundles = [
        nodeBundle(platform),
        ...(npm ? [npmBundle(npm, platform)] : []),
        ...(pip ? [pythonBundle(pip, platform)] : []),
        filesBundle(agent.files ?? {}),
      ];
      return Promise.all(bundles.map((bundle) => mountOf(engine, bundle)));
    },
    task: (problem) => preamble + problem + (instructions ? `\n\n${instructions}` : ""),
    script(task, window) {
      const { argv, env, files } = start(window);
      const input = "name" in agent ? TASK_FILE : "/dev/null";
      return scriptOf({ argv, env: { ...given, ...env, ...agent.env }, files: { [TASK_FILE]: task, ...files } }, input);
    },
    litter: [...litter, ...(agent.litter ?? [])],
  };
}

/** An `agent.command` as a recipe like a named agent's. */
function commandRecipe({ command, npm, pip }: Exclude<AgentConfig, NamedAgent>): BoundRecipe {
  const start = () => ({ argv: ["/bin/bash", COMMAND_FILE], files: { [COMMAND_FILE]: command } });
  return { packages: { npm, pip }, start };
}

function namedRecipe(agent: NamedAgent, { model, platform }: TrialConfig): BoundRecipe {
  const recipe = RECIPES[agent.name];
  const setup = { agent, model, cpu: cpuOf(platform) };
  return { ...recipe, packages: recipe.packages(setup), start: (window) => recipe.start(setup, window) };
}

function scriptOf({ argv, env = {}, files = {} }: Invocation, input: string): string {
  const folders = new Set(Object.keys(files).map(posix.dirname));
  // Bash would end a word at a NUL.
  const word = (text: string | number) => quote(String(text).replaceAll("\0", "\uFFFD"));
  return [
    `mkdir -p ${[...folders].join(" ")}`,
    ...Object.entries(files).map(([path, text]) => `printf %s ${word(text)} >${path} || exit`),
    ...Object.entries(env).flatMap(([name, value]) => (value === null ? [] : `export ${name}=${word(value)}`)),
    `exec ${argv.map(word).join(" ")} <${input}`,
  ].join("\n");
}
