import type { Pairing } from "../../analysis/comparisons.ts";
import { type FinishedTrial, runsOf } from "../../analysis/trials.ts";
import type { TrialConfig } from "../../formats/config.ts";
import type { AgentConfigFile } from "../../formats/config-file.ts";
import { Refusal } from "../../formats/errors.ts";
import type { Experiment } from "../../formats/experiment.ts";
import { agentCode } from "../../formats/fingerprint.ts";
import { type Entry, latest } from "../../formats/ledger-entry.ts";
import { type Arm, type Plan, type Split, tasksOf } from "../../formats/plan.ts";
import { describeChange, difference } from "../../ledger/difference.ts";
import { amendments, laterPlans, registeredPlan } from "../../ledger/history.ts";
import { settingsInForce, tuningPlan } from "../../ledger/tuning-plan.ts";
import { readAnchoredLedger } from "../../results/anchors.ts";
import { defaultSplit } from "../../results/default-split.ts";
import { listConfigs, readConfigFile, trialPath } from "../../results/folders.ts";
import { ResultStore } from "../../results/result-store.ts";
import { Designs } from "./designs.ts";
import { formalNotices, regradeNote, tuningNotices } from "./notices.ts";
import type { Provenance, ReportSource, Standing } from "./source.ts";
import { RowReader, type StoredRow, type UnnamedRow } from "./stored-rows.ts";

export interface ExperimentSource extends ReportSource {
  experiment: Experiment;
  rows: StoredRow[];
  provenance: Provenance;
}

export function experimentSource(experiment: Experiment, wanted: Split | undefined): ExperimentSource {
  const ledger = readAnchoredLedger(experiment);
  const store = new ResultStore(experiment);
  const split = wanted ?? defaultSplit(ledger, store);
  const plans: Plans =
    split === "formal" ? [registeredPlan(ledger), ...laterPlans(ledger)] : [tuningPlan(experiment, ledger)];
  const [plan] = plans;
  if (plans.some((one) => tasksOf(one, split).length === 0)) {
    throw new Refusal(`The ${split} split of ${experiment} has no tasks. Choose the other with --split.`);
  }
  const designs = new Designs(ledger, split);
  const { rows, comparisons } = rowsOf(plans, store, ledger, split, designs);
  if (split === "tuning") rows.push(...earlierPasses(store, plan, rows));
  const { source, revision } = plan.dataset;
  const recordedSpend = store.spend();
  const correction = store.correctPrices(settingsInForce(experiment, ledger));
  return {
    experiment,
    title: plan.title,
    question: plan.question,
    notices: split === "tuning" ? tuningNotices(rows, plan) : formalNotices(rows, ledger),
    rows,
    references: (plans.at(-1) ?? plan).references,
    comparisons,
    prices: null,
    provenance: {
      experiment: experiment.name,
      split,
      dataset: revision ? `${source} at ${revision}` : source,
      ledger_head: latest(ledger).hash,
      exclusions: plan.exclusions.filter(({ task }) => plan.sample[split].includes(task)),
      amendments: amendments(ledger),
      spend: recordedSpend,
      ...(correction > 0 && { price_correction: correction }),
      ...designs.record,
    },
  };
}

/** The plan that the report leads with, and those that followed it. */
type Plans = [Plan, ...Plan[]];

/** The first plan's rows and comparisons, and then, as post hoc ones, each that a later plan adds or changes. */
function rowsOf(plans: Plans, store: ResultStore, ledger: readonly Entry[], split: Split, designs: Designs) {
  const byPlan = plans.map((plan) => ({
    plan,
    ofPlan: new RowReader(store, plan, split).rows(ledger).map((row) => designs.row(row, plan)),
  }));
  const current = byPlan.at(-1)?.ofPlan ?? [];
  const rows = new Map<string, StoredRow>();
  const comparisons = new Map<string, ReportSource["comparisons"][number]>();
  for (const { plan, ofPlan } of byPlan) {
    const later = plan !== plans[0];
    const upToPlan = ledger.slice(0, ledger.findIndex((one) => one.plan === plan) + 1);
    const amendment = upToPlan.filter(({ kind }) => kind === "amend").length;
    for (const row of ofPlan) {
      const now = current.find(({ key }) => key === row.key);
      if (rows.has(row.key) || (later && !now && row.trials.length === 0)) continue;
      const arm = current.find(({ lineage }) => lineage === row.lineage)?.arm ?? row.arm;
      const notes = [arm !== row.arm && `it was named ${row.arm}`, regradeNote(row)].filter(Boolean);
      rows.set(row.key, {
        ...row,
        arm,
        name: nameFor({ ...row, arm }, [...rows.values()], amendment),
        standing: later ? "post_hoc" : standingOf(row, split),
        settings: { ...row.settings, superseded: !now, note: notes.join("; ") || null },
      });
    }
    for (const { margin, ...names } of plan.comparisons) {
      const rowOf = (name: string) => rows.get(ofPlan.find(({ arm }) => arm === name)?.key ?? "");
      const [arm, baseline] = [rowOf(names.arm), rowOf(names.baseline)];
      const key = JSON.stringify([arm?.name, baseline?.name, margin]);
      if (!arm || !baseline || comparisons.has(key)) continue;
      const standing = later ? "post_hoc" : standingOfPair(arm, baseline, split);
      comparisons.set(key, {
        arm: arm.name,
        baseline: baseline.name,
        margin,
        standing,
        look: designs.lookOf(arm, baseline),
      });
    }
  }
  return { rows: [...rows.values()], comparisons: [...comparisons.values()] };
}

function standingOf({ settings }: UnnamedRow, split: Split): Standing {
  if (settings.imported) return "imported";
  return split === "formal" ? "registered" : "tuning";
}

function standingOfPair(arm: StoredRow, baseline: StoredRow, split: Split): Pairing["standing"] {
  // Two imported arms' results were both known before anyone could plan to compare them.
  const bothImported = arm.settings.imported && baseline.settings.imported;
  return split === "formal" && !bothImported ? "registered" : "exploratory";
}

/** An arm's first row bears its plain name. The others say what sets them apart. */
function nameFor(row: UnnamedRow, earlier: readonly StoredRow[], amendment: number): string {
  const ofArm = earlier.filter(({ arm }) => arm === row.arm);
  if (ofArm.length === 0) return row.arm;
  const firstRuns = ({ configs, tasks, repeats, regraded }: UnnamedRow) =>
    JSON.stringify([configs[0], tasks, repeats, regraded]);
  const twin = ofArm.find((other) => firstRuns(other) === firstRuns(row));
  const candidates = [`${row.arm} (amendment ${amendment})`];
  if (twin && twin.configs.length !== row.configs.length) {
    candidates.unshift(`${twin.name} (${row.settings.on_overflow ? "with reruns" : "first runs"})`);
  }
  const free = candidates.find((name) => !earlier.some((other) => other.name === name));
  return free ?? `${row.arm} (amendment ${amendment}, row ${ofArm.length + 1})`;
}

/** Every tuning configuration with results that the experiment file no longer describes. */
function earlierPasses(store: ResultStore, plan: Plan, current: readonly StoredRow[]): StoredRow[] {
  const { experiment } = store;
  const reader = new RowReader(store, plan, "tuning");
  const pathOf = ({ id }: FinishedTrial) => id && trialPath(id);
  const shown = new Set(current.flatMap(({ trials }) => trials.flatMap(runsOf)).map(pathOf));
  return listConfigs(experiment).flatMap((id) => {
    const configFile = id.split === "tuning" ? readConfigFile(experiment, id) : null;
    if (configFile?.source !== "agent") return [];
    const row = reader.ofFolder(id, configFile.config);
    if (row.trials.every((trial) => shown.has(pathOf(trial)))) return [];
    const now = plan.arms.find(({ name }) => name === id.arm);
    const note = now
      ? `since then, ${changesSince(configFile, plan, now).join("; ") || "fewer repeats, or a regrade"}`
      : "the arm has since been removed";
    return {
      ...row,
      name: `${id.arm}@${id.config}`,
      standing: "tuning",
      settings: { ...row.settings, superseded: true, note },
    };
  });
}

function changesSince(then: AgentConfigFile, plan: Plan, { name, config }: Arm): string[] {
  const alone = (config: TrialConfig, records: string): Plan => ({
    ...plan,
    platform: config.platform,
    grading: config.grading,
    arms: [{ name, config, on_overflow: null }],
    dataset: { ...plan.dataset, records },
  });
  const changes = difference(alone(then.config, then.dataset), alone(config, plan.dataset.records)).map(describeChange);
  const sameCode = then.code
    ? then.code === agentCode(plan.fingerprint, then.config)
    : then.prompts === plan.version_1_prompts;
  return [...changes, ...(sameCode ? [] : ["swetrial's code or prompts changed"])];
}
