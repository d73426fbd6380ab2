import { type Entry, isFrozen, latest, latestDraw } from "../formats/ledger-entry.ts";
import { type Plan, Split, tasksOf } from "../formats/plan.ts";
import { words } from "../text/figures.ts";
import { markdownTable as table, markdownText as text } from "../text/markdown.ts";
import { plainLine } from "../text/terminal-text.ts";
import { controlsGap } from "./controls.ts";
import { describeLook, describeSchedule, describeTable, LOOK_COLUMNS, lookLines } from "./design-words.ts";
import { type Change, describeChange, difference, textDiff } from "./difference.ts";
import { AMENDMENT_CLASSES, amendments, seenElsewhereNotices, upToStart } from "./history.ts";
import { Looks } from "./looks.ts";
import { armsSection, exactDollars, filesSection } from "./plan-document-arms.ts";

/** plan.md, but for its last line: the registered plan, and then every departure from it. */
export function renderDocument(ledger: readonly Entry[]): string {
  const registered = upToStart(ledger);
  const { plan } = latest(registered);
  const sections = [
    `# ${text(plan.title)}`,
    status(ledger),
    ...section("Question", plan.question && text(plan.question)),
    ...section("Sample", ...sample(registered), ...strataBlocks(plan)),
    ...section("Arms", ...armsSection(plan)),
    ...section("Comparisons", ...comparisons(plan)),
    ...section("Planned looks", ...lookBlocks(ledger)),
    ...section("Outside references", references(plan)),
    ...section("Exclusions", ...exclusions(registered)),
    ...section("Changes made at the freeze", changesAtFreeze(ledger)),
    ...section("Amendments", ...amendmentList(ledger)),
    ...section("Prompts, tools and strategies", ...filesSection(plan)),
    ...section("Software", software(latest(ledger).plan)),
    ...section("Ledger", ...history(ledger)),
  ];
  return `${sections.join("\n\n")}\n\n`;
}

function section(heading: string, ...blocks: (string | null | false)[]): string[] {
  const present = blocks.filter((block): block is string => Boolean(block));
  return present.length > 0 ? [`## ${heading}`, ...present] : [];
}

function status(ledger: readonly Entry[]): string {
  const on = (kind: Entry["kind"]) => ledger.find((entry) => entry.kind === kind)?.time.slice(0, 10);
  const registered = `Registered on ${on("register")}`;
  if (!isFrozen(ledger)) return `${registered}. **Not frozen:** the settings below may still change.`;
  const frozen = `${registered} and frozen on ${on("freeze")}.`;
  if (!on("start")) return `${frozen} No formal trial has run.`;
  return `${frozen} The formal run started on ${on("start")}, under the plan below; later changes are post hoc.`;
}

function sample(ledger: readonly Entry[]): string[] {
  const { dataset, sample, repeats } = latest(ledger).plan;
  const draw = latestDraw(ledger);
  const revision = dataset.revision ? ` at revision ${dataset.revision}` : "";
  const chosen = (split: Split) =>
    `${sample[split].length} ${split} tasks (${Array.isArray(draw.sample[split]) ? "listed by hand" : "drawn"})`;
  const strata = sample.stratify_by ? `, stratified by ${sample.stratify_by}` : "";
  const splits = [new Set(sample.formal), new Set(sample.tuning)];
  const rows = draw.strata.map(([stratum, ids]) => [
    stratum || "all others",
    ids.length,
    ...splits.map((split) => ids.filter((id) => split.has(id)).length),
  ]);
  return [
    `The dataset is ${text(dataset.source + revision)}: ${dataset.tasks} tasks, hashed as \`${dataset.records}\`.`,
    `The sample is ${chosen("formal")} and ${chosen("tuning")}, with seed ${sample.seed}${strata}. ` +
      `sample.json lists them. Trials of each task in each arm: ${repeats}.`,
    sample.stratify_by ? table(["Stratum", "In the dataset", "Formal", "Tuning"], rows) : "",
    ...seenElsewhereNotices(ledger).map((notice) => `**${text(notice)}**`),
  ];
}

function comparisons({ comparisons, looks }: Plan): string[] {
  if (comparisons.length === 0) return ["None is registered, so every comparison is exploratory."];
  const rows = comparisons.map(({ arm, baseline, margin }) => [
    arm,
    baseline,
    margin === null ? "none" : `${Number((margin * 100).toFixed(4))} points`,
  ]);
  return [
    table(["Arm", "Baseline", "Non-inferiority margin"], rows),
    `Each is paired by task, with ${looks ? "the error rate split equally among" : "Holm's correction over"} them all. A margin is tested one-sided at 0.025.`,
  ];
}

function strataBlocks({ sample }: Plan): string[] {
  if (!sample.outcomes) return [];
  return [
    `The strata group tasks by ${describeTable(sample.outcomes)}, hashed as \`${sample.outcomes.sha256}\`. Where the ` +
      "formal tasks are drawn, a rate's interval is Wilson's at the effective sample size.",
  ];
}

function lookBlocks(ledger: readonly Entry[]): string[] {
  const looks = Looks.of(ledger);
  if (!looks) return [];
  const rows = lookLines(looks.taken).map((line) => LOOK_COLUMNS.map(([, cell]) => cell(line) ?? ""));
  const header = LOOK_COLUMNS.map(([label]) => label);
  return [
    describeSchedule(looks.sizes),
    ...(rows.length > 0 ? [table(header, rows)] : []),
    ...looks.taken.filter(({ stopped }) => stopped.length > 0).map((look) => text(describeLook(look, looks.sizes))),
  ];
}

function references({ references }: Plan): string | false {
  const rows = references.map(({ name, resolved, tasks, cost_per_task, source }) => [
    name,
    `${resolved} of ${tasks}`,
    cost_per_task === null ? "unknown" : exactDollars(cost_per_task),
    source,
  ]);
  return rows.length > 0 && table(["Name", "Resolved", "Cost a task", "Source"], rows);
}

function exclusions(ledger: readonly Entry[]): (string | false)[] {
  const { plan } = latest(ledger);
  const gap = controlsGap(ledger, plan);
  const splitOf = (task: string) => Split.options.find((split) => plan.sample[split].includes(task)) ?? "";
  const rows = plan.exclusions.map(({ task, reason }) => [task, splitOf(task), reason]);
  return [
    gap
      ? `**The tasks are not proved:** ${gap}.`
      : "The gold patch and a no-op were graded on every sampled task. A task that failed is excluded for all arms.",
    rows.length > 0 && table(["Task", "Split", "Reason"], rows),
    `Formal rates are taken over ${tasksOf(plan, "formal").length} tasks.`,
  ];
}

function changesAtFreeze(ledger: readonly Entry[]): string | false {
  const index = ledger.findIndex(({ kind }) => kind === "freeze");
  const [before, frozen] = [ledger[index - 1], ledger[index]];
  return before !== undefined && frozen !== undefined && changeList(difference(before.plan, frozen.plan));
}

function amendmentList(ledger: readonly Entry[]): string[] {
  const blocks = amendments(ledger).flatMap((amendment, index) => [
    `### Amendment ${index + 1}: ${AMENDMENT_CLASSES[amendment.class]}`,
    `${amendment.time}, by ${text(amendment.author)}. Reason: ${text(amendment.reason)}`,
    changeList(amendment.changes),
    ledger[amendment.entry - 1]?.without_controls ? "**The formal run may go on without controls.**" : "",
    amendment.after_imports.length > 0
      ? `The formal results of ${text(amendment.after_imports.join(", "))} had already been imported.`
      : "",
  ]);
  return blocks.length > 0 ? blocks : ["None."];
}

function changeList(changes: Change[]): string {
  const item = (change: Change) => {
    // Indented that far, the lines are a block of code, whatever they hold.
    const diff = textDiff(change).map((line) => `      ${plainLine(line)}`);
    return [`- ${text(describeChange(change).replace(" -> ", " → "))}`, ...(diff.length > 0 ? ["", ...diff, ""] : [])];
  };
  return changes.flatMap(item).join("\n");
}

function software({ fingerprint, pins }: Plan): string {
  return table(
    ["Part", "Now pinned to"],
    [
      ["swetrial", `${fingerprint.release} (code ${fingerprint.code}, prompts ${fingerprint.prompts})`],
      ["Harness", `swebench ${fingerprint.harness}`],
      ...Object.entries(fingerprint.parts ?? {}).map(([part, hash]) => [`Code: ${words(part)}`, hash]),
      ["Images", `${Object.keys(pins.images).length} digests, which the ledger lists`],
      ...Object.entries(pins.windows).map(([model, window]) => [`Window of ${model}`, window ?? "none given"]),
    ],
  );
}

function history(ledger: readonly Entry[]): string[] {
  const rows = ledger
    .map(({ time, kind, author, commit, reason }, index) => [index + 1, time, kind, author, commit ?? "", reason])
    .filter((_row, index) => ledger[index]?.kind !== "pin");
  return [
    table(["Entry", "Time", "Kind", "Author", "Commit", "Reason"], rows),
    "Entries that only pin images or windows are left out. Each entry of ledger.jsonl holds the hash of the one " +
      "before it, so the head below stands for the whole history. It proves a date only once it is published.",
  ];
}
