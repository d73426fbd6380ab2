// The fingerprint says how trials behave: it hashes the code that they run, without its comments and layout.

import { readdirSync, readFileSync } from "node:fs";
import { createRequire } from "node:module";
import { basename, extname, join } from "node:path";
import jsTokens from "js-tokens";
import { z } from "zod";
import type { TrialConfig } from "./config.ts";
import { hashText, hashValue } from "./hash.ts";
import { HARNESS_VERSION, packagePath, VERSION } from "./installation.ts";

export const Fingerprint = z.object({
  /** For the record only. */
  release: z.string(),
  harness: z.string(),
  /** The built-in prompts alone, which is all that a version 1 tuning pass knows of its code. */
  prompts: z.string(),
  /** All the parts together. A fleet shares it, and each result names it. */
  code: z.string(),
  /** From version 2: the hash of each part that the plan's trials run. A change of any needs an amendment. */
  parts: z.record(z.string(), z.string()).optional(),
});
export type Fingerprint = z.infer<typeof Fingerprint>;

const STRATEGIES = "worker/agents/builtin/strategies";
const NAMED_AGENTS = "worker/agents/outside/named";

/** How the paths of each part's files start. A file belongs to the first part that names it. */
const PARTS = {
  handoff: [`${STRATEGIES}/handoff`, "worker/prompts/handoff"],
  mask: [`${STRATEGIES}/mask`],
  structured: [
    `${STRATEGIES}/structured`,
    "src/formats/state",
    ...["structured", "patch", "rebuild", "retry"].map((prompt) => `worker/prompts/${prompt}`),
  ],
  strategy_files: [`${STRATEGIES}/file-`, "src/formats/strategy-source"],
  builtin_agent: ["worker/agents/builtin/", "worker/prompts/", "src/formats/prompts", "src/formats/context-limits"],
  "claude-code": [`${NAMED_AGENTS}/claude-code`],
  codex: [`${NAMED_AGENTS}/codex`],
  "mini-swe-agent": [`${NAMED_AGENTS}/mini-swe-agent`],
  outside_agent: ["worker/agents/outside/"],
  chat_api: ["worker/model/chat"],
  messages_api: ["worker/model/messages"],
  responses_api: ["worker/model/responses"],
  model_calls: ["worker/model/", "src/formats/evidence", "src/formats/extra-body"],
  sandbox: [
    "worker/sandbox/",
    "worker/trial/",
    ...["start", "first-process", "framing", "gauges", "stopwatch", "quote"].map((file) => `worker/docker/${file}`),
  ],
  grader: ["worker/grader/"],
};
type Part = keyof typeof PARTS | "tokenizer";

/** These only read or check a trial, and never run in one. */
const NOT_RUN = /^worker\/(agents\/builtin\/(replay|rehearsal)|agents\/outside\/check|model\/test-call)\./;

let installed: Required<Fingerprint> | undefined;

/** Of this installation. Given the configurations of a plan, it lists only the parts that they run. */
export function fingerprint(configs?: readonly TrialConfig[]): Fingerprint {
  installed ??= hashInstallation();
  if (!configs) return installed;
  const used = new Set<string>(["grader", ...configs.flatMap(partsOfAgent)]);
  return {
    ...installed,
    parts: Object.fromEntries(Object.entries(installed.parts).filter(([part]) => used.has(part))),
  };
}

/** One hash for the code that an agent runs under this configuration; undefined for a version 1 fingerprint. */
export function agentCode({ parts }: Fingerprint, config: TrialConfig): string | undefined {
  return parts && shortHash(partsOfAgent(config).map((part) => parts[part]));
}

/** Whether an agent runs the same code under both, as far as both list its parts. Not known of version 1. */
export function sameAgentCode({ parts: a }: Fingerprint, { parts: b }: Fingerprint): boolean {
  if (!a || !b) return false;
  return Object.entries(a).every(([part, hash]) => part === "grader" || (b[part] ?? hash) === hash);
}

function partsOfAgent(config: TrialConfig): Part[] {
  const { agent, model } = config;
  const always: Part[] = ["model_calls", `${model.api}_api`, "sandbox"];
  if (agent) return [...always, "outside_agent", ...("name" in agent ? [agent.name] : [])];
  const builtin: Part[] = [...always, "builtin_agent"];
  const { strategy } = config.context;
  if (strategy === "none") return builtin;
  if (strategy === "handoff" || strategy === "mask") return [...builtin, "tokenizer", strategy];
  // `structured` falls back on a handoff.
  if (strategy === "structured") return [...builtin, "tokenizer", strategy, "handoff"];
  // A strategy from a file may use any of our prompts.
  return [...builtin, "tokenizer", "strategy_files", "handoff", "structured"];
}

function hashInstallation(): Required<Fingerprint> {
  const files = [
    ...filesIn("dist", "worker", /\.js$/),
    ...filesIn("dist", "src/formats", /\.js$/),
    ...filesIn(".", "worker", /\.(md|py|sh)$/),
  ];
  const partOf = (name: string) =>
    Object.entries(PARTS).find(([, starts]) => starts.some((start) => name.startsWith(start)))?.[0];
  const hashOf = (part: string) =>
    shortHash(
      files.filter(({ name }) => partOf(name) === part && !NOT_RUN.test(name)).map(({ path }) => meaningOf(path)),
    );
  const parts = {
    ...Object.fromEntries(Object.keys(PARTS).map((part) => [part, hashOf(part)])),
    tokenizer: `gpt-tokenizer ${createRequire(import.meta.url)("gpt-tokenizer/package.json").version}`,
  };
  const prompts = filesIn(".", "worker/prompts", /\.md$/).map(({ path }) => [
    `prompts/${basename(path)}`,
    hashText(readFileSync(path, "utf8")),
  ]);
  return {
    release: VERSION,
    harness: HARNESS_VERSION,
    prompts: shortHash(prompts),
    code: shortHash([parts, HARNESS_VERSION]),
    parts,
  };
}

/** `name` is the file's path in the repository, whether it was compiled into `base` or not. */
function filesIn(base: string, folder: string, pattern: RegExp): { name: string; path: string }[] {
  const names = readdirSync(packagePath(base, folder), { recursive: true, encoding: "utf8" });
  const chosen = names.filter((name) => pattern.test(name)).sort();
  return chosen.map((name) => ({ name: join(folder, name), path: packagePath(base, folder, name) }));
}

/** A file's text without what cannot change its behaviour. */
function meaningOf(path: string): string {
  const text = readFileSync(path, "utf8").replaceAll("\r\n", "\n");
  if (extname(path) === ".md") return text.trim();
  if (extname(path) === ".js") {
    const tokens = [...jsTokens(text)].filter(({ type }) => !/Comment|WhiteSpace|LineTerminator/.test(type));
    return tokens.map(({ value }) => value).join(" ");
  }
  const lines = text.split("\n").filter((line) => !/^\s*(#|$)/.test(line));
  const code = lines.map((line) => line.trimEnd()).join("\n");
  return extname(path) === ".py" ? code.replace(/(?<=^|:\n) *""".*?"""\n/gs, "") : code;
}

function shortHash(value: unknown): string {
  return hashValue(value).slice(0, 16);
}
