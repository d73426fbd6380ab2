import { z } from "zod";
import {
  type AgentConfig,
  AgentName,
  ExactVersion,
  NAMED_AGENTS,
  PACKAGE_NAME,
  VARIABLE_NAME,
} from "../formats/agent.ts";
import type { ModelConfig } from "../formats/model.ts";
import type { ExperimentFile } from "./experiment-file.ts";
import { text } from "./fields.ts";
import { readPlanFolder, readPlanText } from "./plan-files.ts";

const LONGEST_TEXT = 20_000;
const MOST_ENTRIES = 100;
/** An arm's keys that only the built-in agent reads. */
const BUILT_IN_ONLY = ["context", "on_overflow", "prompts", "tools"];

const word = z
  .string()
  .max(LONGEST_TEXT)
  .regex(/^[^\0]*$/, "holds a NUL character");
const scalar = z.union([word, z.number(), z.boolean()], { error: "must be text or a number" });
const packages = z.record(z.string(), ExactVersion);

export const AgentSection = z
  .strictObject({
    name: AgentName.describe("An agent that swetrial installs. Give this or command."),
    version: ExactVersion.describe("The named agent's exact version."),
    config: text.describe("The named agent's own configuration file."),
    args: z.array(scalar).max(MOST_ENTRIES).describe("Added to the named agent's command line."),
    command: word.trim().min(1).describe("Any other agent. Run by bash in /testbed."),
    npm: packages.describe("Packages for command, with exact versions. Installed in $SWETRIAL_NPM."),
    pip: packages.describe("Packages for command, with exact versions. $SWETRIAL_PYTHON can import them."),
    files: text.describe("A folder, mounted at $SWETRIAL_AGENT_DIR."),
    env: z.record(z.string(), scalar).describe("Environment variables for the agent."),
    litter: z.array(word.min(1)).max(MOST_ENTRIES).describe("New files to keep out of the patch, such as notes/*.md."),
  })
  .partial();
type AgentSection = z.infer<typeof AgentSection>;

/** The agent of the arm `name`, with its files read. Undefined for the built-in agent. */
export function resolveAgent(
  file: ExperimentFile,
  name: string,
  arm: { agent?: AgentSection | null },
  model: ModelConfig,
): AgentConfig | undefined {
  const { agent } = arm;
  if (!agent) return undefined;
  const path = ["arms", name, "agent"];
  const refusal = (keys: string[], problem: string) => file.refusal([...path, ...keys], problem);
  const builtIn = Object.entries(arm).find(([key, value]) => value && BUILT_IN_ONLY.includes(key))?.[0];
  if (builtIn) throw file.refusal(["arms", name, builtIn], "is for the built-in agent, and this arm has another");
  checkEntries(agent, refusal);

  const env = Object.entries(agent.env ?? {}).map(([key, value]) => [key, String(value)]);
  const common = {
    files: agent.files && readPlanFolder(file.mention([...path, "files"], agent.files)),
    env: Object.fromEntries(env),
    litter: agent.litter,
  };
  const misplaced = (keys: (keyof AgentSection)[]) => keys.find((key) => agent[key] !== undefined);

  if (agent.command) {
    const key = misplaced(["name", "version", "config", "args"]);
    if (key) throw refusal([key], "is for a named agent, and this one has a command. Keep one of them");
    return withoutEmpty({ command: agent.command, npm: agent.npm, pip: agent.pip, ...common });
  }
  if (!agent.name) throw refusal([], `needs a command, or a name: ${AgentName.options.join(", ")}`);
  const key = misplaced(["npm", "pip"]);
  if (key) throw refusal([key], "is for an agent with a command. A named agent brings its own packages");
  const { apis, tested } = NAMED_AGENTS[agent.name];
  if (!agent.version) throw refusal([], `needs a version. swetrial was tested with ${agent.name} ${tested}`);
  if (!apis.includes(model.api)) {
    throw refusal(
      ["name"],
      `is ${agent.name}, which speaks the ${apis.join(" or ")} API, but the arm's model.api is ${model.api}. ` +
        `The relay does not translate: set model.api to ${apis[0]}, on a server that has it`,
    );
  }
  const config = agent.config && readPlanText(file.mention([...path, "config"], agent.config));
  return withoutEmpty({ name: agent.name, version: agent.version, config, args: agent.args?.map(String), ...common });
}

function checkEntries(agent: AgentSection, refusal: (keys: string[], problem: string) => Error): void {
  for (const key of ["env", "npm", "pip"] as const) {
    const names = Object.keys(agent[key] ?? {});
    if (names.length > MOST_ENTRIES) throw refusal([key], `is over the limit of ${MOST_ENTRIES} entries`);
    const [pattern, kind] = key === "env" ? [VARIABLE_NAME, "variable"] : [PACKAGE_NAME, "package"];
    const wrong = names.find((name) => !pattern.test(name));
    if (wrong !== undefined) throw refusal([key, wrong], `is not the name of a ${kind}`);
  }
}

/** An empty setting means what an absent one does, so both must have one hash. */
function withoutEmpty(agent: Record<string, unknown>): AgentConfig {
  const given = Object.entries(agent).filter(([, value]) => Object.keys(value ?? {}).length > 0);
  return Object.fromEntries(given) as AgentConfig;
}
