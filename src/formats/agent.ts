import { z } from "zod";
import { event } from "./event.ts";

// An agent other than the built-in one: a program that runs in the task's container.

export const AgentName = z.enum(["mini-swe-agent", "codex", "claude-code"]);
export type AgentName = z.infer<typeof AgentName>;

/** The APIs that each named agent speaks, and the version that swetrial was tested with. */
export const NAMED_AGENTS: Record<AgentName, { apis: readonly string[]; tested: string }> = {
  "mini-swe-agent": { apis: ["chat", "responses", "messages"], tested: "2.4.6" },
  codex: { apis: ["responses"], tested: "0.177.4" },
  "claude-code": { apis: ["messages"], tested: "2.1.358" },
};

// Names and versions become arguments of npm and pip, which would also take a range, a path or an address.
export const ExactVersion = z
  .string()
  .regex(/^\d+(\.\d+)+([-.]?[a-z][a-z\d.-]*)?$/i, "must be one exact version, such as 1.2.3");
export const PACKAGE_NAME = /^(@[a-z\d][\w.-]*\/)?[a-z\d][\w.-]*$/i;
const Packages = z.record(z.string().regex(PACKAGE_NAME), ExactVersion);
export type Packages = z.infer<typeof Packages>;

export const VARIABLE_NAME = /^[A-Za-z_]\w*$/;

const AgentFile = z.union([z.strictObject({ text: z.string() }), z.strictObject({ base64: z.string() })]);

const common = {
  /** By their paths in SWETRIAL_AGENT_DIR. */
  files: z.record(z.string(), AgentFile).optional(),
  env: z.record(z.string().regex(VARIABLE_NAME), z.string()).optional(),
  /** Patterns of new files that are the agent's own, and no part of its patch. */
  litter: z.array(z.string()).optional(),
};

export const NamedAgent = z.strictObject({
  name: AgentName,
  version: ExactVersion,
  /** The text of the agent's own configuration file. */
  config: z.string().optional(),
  args: z.array(z.string()).optional(),
  ...common,
});
export type NamedAgent = z.infer<typeof NamedAgent>;

const CommandAgent = z.strictObject({
  command: z.string(),
  npm: Packages.optional(),
  pip: Packages.optional(),
  ...common,
});

export const AgentConfig = z.union([NamedAgent, CommandAgent]);
export type AgentConfig = z.infer<typeof AgentConfig>;

/** A few words for people, such as `codex 0.177.4`. A command is named after its own script, if it runs one. */
export function describeAgent(agent: AgentConfig): string {
  if ("name" in agent) return `${agent.name} ${agent.version}`;
  const ownFile = /\$\{?SWETRIAL_AGENT_DIR\}?"?\/([\w./-]+)/.exec(agent.command)?.[1];
  return ownFile ?? agent.command.trim().replace(/\n.*/s, " ...");
}

/** What the journal holds of an outside agent, beside its calls and actions. */
export const AGENT_EVENTS = [
  /** A message that the agent sent to the model for the first time, other than a tool's output or the model's reply. */
  event("message", { role: z.enum(["system", "user"]), text: z.string() }),
  /** What the agent printed. `exit_code` is null where it was killed. */
  event("agent_log", { text: z.string(), exit_code: z.int().nullable() }),
] as const;
