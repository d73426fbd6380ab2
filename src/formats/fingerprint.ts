// The fingerprint says how trials behave: it hashes the code that they run, without its comments and layout.

import { mkdirSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { basename, dirname, extname, join } from "node:path";
import jsTokens from "js-tokens";
import { z } from "zod";
import type { TrialConfig } from "./config.ts";
import { hashText, hashValue, sha256 } from "./hash.ts";
import { cachePath, HARNESS_VERSION, packagePath, VERSION, versionOf } from "./installation.ts";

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
export const PARTS = {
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
type CodePart = keyof typeof PARTS | "tokenizer";

/** These only read or check a trial, and never run in one. */
const NOT_RUN = /^worker\/(agents\/builtin\/(replay|rehearsal)|agents\/outside\/check|model\/test-call)\./;

const PYTHON_DOCSTRING = /(?<=^|:\n) *""".*?"""\n/gs;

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

function partsOfAgent(config: TrialConfig): CodePart[] {
  const { agent, model } = config;
  const always: CodePart[] = ["model_calls", `${model.api}_api`, "sandbox"];
  if (agent) return [...always, "outside_agent", ...("name" in agent ? [agent.name] : [])];
  const builtin: CodePart[] = [...always, "builtin_agent"];
  const { strategy } = config.context;
  if (strategy === "none") return builtin;
  if (strategy === "handoff" || strategy === "mask") return [...builtin, "tokenizer", strategy];
  // `structured` falls back on a handoff.
  if (strategy === "structured") return [...builtin, "tokenizer", strategy, "handoff"];
  // A strategy from a file may use any of our prompts.
  return [...builtin, "tokenizer", "strategy_files", "handoff", "structured"];
}

/** Reading the code's tokens is a good part of a command's start, so the result is cached by the files' exact text. */
function hashInstallation(): Required<Fingerprint> {
  const files = [
    ...filesIn("dist", "worker", /\.js$/),
    ...filesIn("dist", "src/formats", /\.js$/),
    ...filesIn(".", "worker", /\.(md|py|sh)$/),
  ];
  const tokenizer = `gpt-tokenizer ${versionOf("gpt-tokenizer")}`;
  const parts = { ...cached(files, () => hashParts(files)), tokenizer };
  const prompts = files
    .filter(({ name }) => /^worker\/prompts\/.*\.md$/.test(name))
    .map(({ name, text }) => [`prompts/${basename(name)}`, hashText(text)]);
  return {
    release: VERSION,
    harness: HARNESS_VERSION,
    prompts: shortHash(prompts),
    code: shortHash([parts, HARNESS_VERSION]),
    parts,
  };
}

interface CodeFile {
  /** Its path in the repository, whether it was compiled or not. */
  name: string;
  text: string;
}

type PartHashes = Record<string, string>;

function hashParts(files: readonly CodeFile[]): PartHashes {
  const partOf = (name: string) =>
    Object.entries(PARTS).find(([, starts]) => starts.some((start) => name.startsWith(start)))?.[0];
  const run = files.filter(({ name }) => !NOT_RUN.test(name));
  const hashOf = (part: string) => shortHash(run.filter(({ name }) => partOf(name) === part).map(meaningOf));
  return Object.fromEntries(Object.keys(PARTS).map((part) => [part, hashOf(part)]));
}

/** A cache that cannot be read or written only costs time. */
function cached(files: readonly CodeFile[], compute: () => PartHashes): PartHashes {
  const file = cachePath("fingerprints", shortHash(files.map(({ name, text }) => [name, sha256(text)])));
  try {
    return JSON.parse(readFileSync(file, "utf8"));
  } catch {}
  const hashes = compute();
  try {
    mkdirSync(dirname(file), { recursive: true });
    writeFileSync(file, JSON.stringify(hashes));
  } catch {}
  return hashes;
}

function filesIn(base: string, folder: string, pattern: RegExp): CodeFile[] {
  const top = packagePath(base, folder);
  const names = readdirSync(top, { recursive: true, encoding: "utf8" }).filter((name) => pattern.test(name));
  return names.sort().map((name) => ({ name: join(folder, name), text: readFileSync(join(top, name), "utf8") }));
}

/** A file's text without what cannot change its behaviour. */
function meaningOf(file: CodeFile): string {
  const ending = extname(file.name);
  const text = file.text.replaceAll("\r\n", "\n");
  if (ending === ".md") return text.trim();
  if (ending === ".js") {
    const tokens = [...jsTokens(text)].filter(({ type }) => !/Comment|WhiteSpace|LineTerminator/.test(type));
    return tokens.map(({ value }) => value).join(" ");
  }
  const lines = text.split("\n").filter((line) => !/^\s*(#|$)/.test(line));
  const code = lines.map((line) => line.trimEnd()).join("\n");
  return ending === ".py" ? code.replace(PYTHON_DOCSTRING, "") : code;
}

function shortHash(value: unknown): string {
  return hashValue(value).slice(0, 16);
}
