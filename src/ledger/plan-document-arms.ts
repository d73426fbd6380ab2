// The sections of plan.md on the arms and their files.

import { describeAgent } from "../formats/agent.ts";
import type { ContextConfig } from "../formats/context.ts";
import { hashValue } from "../formats/hash.ts";
import type { Prices, Rates } from "../formats/model.ts";
import type { Arm, Plan } from "../formats/plan.ts";
import { thousands } from "../text/figures.ts";
import { describeImportRecord } from "../text/imports.ts";
import { someOf } from "../text/lists.ts";
import { markdownTable as table, markdownText as text } from "../text/markdown.ts";
import { plain } from "../text/terminal-text.ts";

export const exactDollars = (amount: number | null) => (amount === null ? "none" : `$${amount}`);

const SETTINGS: Record<string, (arm: Arm) => string | number | undefined> = {
  Agent: ({ config }) => config.agent && `${describeAgent(config.agent)} (${hashValue(config.agent).slice(0, 8)})`,
  Model: ({ config: { model } }) => `${model.name} (${model.provider}, ${model.api})`,
  "Reasoning effort": ({ config }) => config.model.reasoning_effort ?? "the server's",
  Temperature: ({ config }) => config.model.temperature ?? "the server's",
  "Output tokens a reply": ({ config }) => config.model.max_output_tokens,
  "Prices a million tokens": ({ config }) => (config.model.prices ? describePrices(config.model.prices) : "unknown"),
  "Added to each request": ({ config }) => config.model.extra_body && JSON.stringify(config.model.extra_body),
  Context: ({ config }) => context(config.context),
  "Rerun on overflow": ({ on_overflow }) => (on_overflow ? context(on_overflow) : "no"),
  Steps: ({ config }) => config.limits.steps,
  "Cost limit a task": ({ config }) => exactDollars(config.limits.cost_per_task),
  "Seconds a command": ({ config }) => config.limits.command_seconds,
  "Minutes a trial": ({ config }) => config.limits.trial_minutes,
  "Malformed replies in a row": ({ config }) => config.limits.format_errors,
  Container: ({ config: { sandbox } }) => `${sandbox.memory_gb} GB, ${sandbox.processes} processes`,
  Instructions: ({ config }) => config.instructions ?? "none",
  Prompts: ({ config }) => namesIn(config.prompts),
  Tools: ({ config }) => namesIn(config.tools),
  "Trials stored as": ({ stored_as }) => stored_as,
};

export function armsSection(plan: Plan): string[] {
  const settings = Object.entries(SETTINGS)
    .filter(([, read]) => plan.arms.some((arm) => read(arm) !== undefined))
    .map(([label, read]) => [label, ...plan.arms.map((arm) => read(arm) ?? "the default")]);
  const shared = settings.filter(([, ...values]) => new Set(values).size === 1);
  const differing = settings.filter((row) => !shared.includes(row));
  const byArm = plan.arms.map(({ name }, index) => [name, ...differing.map((row) => row[index + 1] ?? "")]);
  const { seconds, network, sys_admin, memory_gb, processes } = plan.grading;
  const grading =
    `${seconds} s, ${memory_gb} GB, ${processes} processes, ` +
    `${network ? "with" : "no"} network, ${sys_admin ? "with" : "no"} SYS_ADMIN`;
  const common = [
    ...shared.map((row) => row.slice(0, 2)),
    ["Platform", plan.platform],
    ["Grading", grading],
    ["Budget, both splits", exactDollars(plan.budget)],
  ];
  return [
    table(["Arm", ...differing.map(([label]) => String(label))], byArm),
    table(["In every arm", "Value"], common),
    ...plan.imports.flatMap(({ name, split, kind, sha256, files = [] }) => [
      `Imported: ${text(name)}, ${split} ${kind}, \`${sha256}\`.`,
      ...files.map((file) => text(describeImportRecord(file))),
    ]),
  ];
}

function context({ strategy, limit, threshold, output_cap }: ContextConfig): string {
  const window = `limit ${limit ?? "the server's window"}, threshold ${threshold ?? "by the limit"}, `;
  return `${strategy}: ${strategy === "none" ? "" : window}output cap ${output_cap}`;
}

/** The experiment's own prompts, tools and strategies, in full: each text once, with every place that uses it. */
export function filesSection({ arms }: Plan): string[] {
  const places = new Map<string, string[]>();
  for (const { name, config, on_overflow } of arms) {
    const texts = [
      ...Object.entries(config.prompts ?? {}).map(([prompt, text]) => [`the prompt ${prompt}`, text]),
      ...Object.entries(config.tools ?? {}).map(([tool, { script }]) => [`the tool ${tool}`, script]),
      [config.context.strategy, config.context.source],
      [`${on_overflow?.strategy} on overflow`, on_overflow?.source],
    ];
    for (const [what, content] of texts) {
      if (content !== undefined) places.set(content, [...(places.get(content) ?? []), `${what} in ${name}`]);
    }
  }
  // Indented, the lines are a block of code, whatever they hold.
  const asCode = (content: string) => plain(content).trimEnd().replace(/^/gm, "    ");
  return [...places].flatMap(([content, users]) => [`### ${text(someOf(users, 6))}`, asCode(content)]);
}

function namesIn(texts: Record<string, unknown> = {}): string | undefined {
  const named = Object.entries(texts).map(([name, value]) => `${name} (${hashValue(value).slice(0, 8)})`);
  return named.join(", ") || undefined;
}

/** US dollars a million tokens, with each tier. */
function describePrices(prices: Prices): string {
  const tiers = (prices.tiers ?? []).map((tier) => `above ${thousands(tier.above)} tokens: ${describeRates(tier)}`);
  return [describeRates(prices), ...tiers].join("; ");
}

function describeRates({ input, cached_input, cache_write, output }: Rates): string {
  return `input $${input}, cached $${cached_input}, cache write $${cache_write}, output $${output}`;
}
