import { missingOf, runsOf } from "../../analysis/trials.ts";
import { Refusal } from "../../formats/errors.ts";
import type { Experiment } from "../../formats/experiment.ts";
import { type Entry, isFrozen, latest } from "../../formats/ledger-entry.ts";
import { type Plan, type Split, tasksOf } from "../../formats/plan.ts";
import { controlsGap, controlsWaived } from "../../ledger/controls.ts";
import { describeChange, difference } from "../../ledger/difference.ts";
import { amendments, laterPlans, registeredPlan, seenElsewhereNotices, upToStart } from "../../ledger/history.ts";
import { tuningPlan } from "../../ledger/tuning-plan.ts";
import { readAnchoredLedger } from "../../results/anchors.ts";
import { listConfigs, readConfigFile } from "../../results/folders.ts";
import { ResultStore } from "../../results/result-store.ts";
import type { Provenance, Row, Source, Standing } from "./source.ts";
import { type Variant, Variants } from "./stored-rows.ts";

export type StoredRow = Row & Variant;

export interface ExperimentSource extends Source {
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
  const variants = new Variants(split, ledger, store.results.values());
  const { rows, comparisons } = rowsOf(plans, variants, ledger, split);
  if (split === "tuning") rows.push(...earlierPasses(experiment, plan, rows, variants));
  const { source, revision } = plan.dataset;
  return {
    experiment,
    title: plan.title,
    question: plan.question,
    notices: noticesOf(rows, ledger, split),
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
      spend: store.spend(),
    },
  };
}

/** Formal once a frozen plan has anything formal to show, or where that split alone has. */
export function defaultSplit(ledger: readonly Entry[], store: ResultStore): Split {
  const splits = new Set([...store.results.values()].map(({ split }) => split));
  const started = ledger.some(({ kind }) => kind === "start") || (isFrozen(ledger) && splits.has("formal"));
  const onlyFormal = latest(ledger).plan.sample.tuning.length === 0 || (splits.has("formal") && !splits.has("tuning"));
  return started || onlyFormal ? "formal" : "tuning";
}

/** The plan that the report leads with, and those that followed it. */
type Plans = [Plan, ...Plan[]];

function rowsOf(plans: Plans, variants: Variants, ledger: readonly Entry[], split: Split) {
  const current = new Set(variants.of(plans.at(-1) ?? plans[0]).map(({ key }) => key));
  const rows = new Map<string, StoredRow>();
  const comparisons = new Map<string, Source["comparisons"][number]>();
  for (const plan of plans) {
    const later = plan !== plans[0];
    const ofPlan = variants.of(plan);
    const upToPlan = ledger.slice(0, ledger.findIndex((one) => one.plan === plan) + 1);
    const amendment = upToPlan.filter(({ kind }) => kind === "amend").length;
    for (const variant of ofPlan) {
      const superseded = !current.has(variant.key);
      if (rows.has(variant.key) || (later && superseded && variant.trials.length === 0)) continue;
      const own: Standing = variant.settings.imported ? "imported" : split === "formal" ? "registered" : "tuning";
      rows.set(variant.key, {
        ...variant,
        name: nameFor(variant, [...rows.values()], amendment),
        standing: later ? "post_hoc" : own,
        settings: { ...variant.settings, superseded },
      });
    }
    for (const { margin, ...names } of plan.comparisons) {
      const rowOf = (name: string) => rows.get(ofPlan.find(({ arm }) => arm === name)?.key ?? "");
      const [arm, baseline] = [rowOf(names.arm), rowOf(names.baseline)];
      const key = JSON.stringify([arm?.name, baseline?.name, margin]);
      if (!arm || !baseline || comparisons.has(key)) continue;
      // Two imported arms' results were both known before they could be named in a comparison.
      const planned = split === "formal" && !(arm.settings.imported && baseline.settings.imported);
      const standing = later ? "post_hoc" : planned ? "registered" : "exploratory";
      comparisons.set(key, { arm: arm.name, baseline: baseline.name, margin, standing });
    }
  }
  return { rows: [...rows.values()], comparisons: [...comparisons.values()] };
}

/** An arm's first row bears its plain name. The others say what sets them apart. */
function nameFor(variant: Variant, earlier: readonly StoredRow[], amendment: number): string {
  const ofArm = earlier.filter(({ arm }) => arm === variant.arm);
  if (ofArm.length === 0) return variant.arm;
  const firstRuns = ({ configs, tasks, repeats }: Variant) => JSON.stringify([configs[0], tasks, repeats]);
  const twin = ofArm.find((row) => firstRuns(row) === firstRuns(variant));
  const name = `${twin?.name} (${variant.settings.on_overflow ? "with reruns" : "first runs"})`;
  const isNew = twin && twin.configs.length !== variant.configs.length && !ofArm.some((row) => row.name === name);
  return isNew ? name : `${variant.arm} (amendment ${amendment})`;
}

/** Every tuning configuration with results that the experiment file no longer describes. */
function earlierPasses(
  experiment: Experiment,
  plan: Plan,
  current: readonly StoredRow[],
  variants: Variants,
): StoredRow[] {
  const runs = current.flatMap(({ trials }) => trials.flatMap(runsOf));
  const shown = new Set(runs.map(({ id }) => id));
  return listConfigs(experiment).flatMap((id) => {
    const configFile = id.split === "tuning" ? readConfigFile(experiment, id) : null;
    if (configFile?.source !== "agent") return [];
    const arm = { name: id.arm, config: configFile.config, on_overflow: null };
    const then: Plan = {
      ...plan,
      platform: configFile.config.platform,
      grading: configFile.config.grading,
      arms: [arm],
      dataset: { ...plan.dataset, records: configFile.dataset },
      fingerprint: { ...plan.fingerprint, prompts: configFile.prompts ?? "" },
    };
    const variant = variants.ofArm({ ...then, repeats: variants.repeatsIn(id.arm, id.config) }, arm);
    if (variant.trials.every((trial) => shown.has(trial.id))) return [];
    const now = plan.arms.find((one) => one.name === id.arm);
    const changes = now && difference(then, { ...plan, arms: [{ ...now, on_overflow: null }] }).map(describeChange);
    const note = changes ? `since then, ${changes.join("; ") || "fewer repeats"}` : "the arm has since been removed";
    const settings = { ...variant.settings, superseded: true, note };
    return { ...variant, name: `${id.arm}@${id.config}`, standing: "tuning", settings };
  });
}

function noticesOf(rows: readonly Row[], ledger: readonly Entry[], split: Split): string[] {
  if (split === "tuning") return ["Tuning results: exploratory, and not the registered result."];
  const codes = new Set(
    rows.flatMap(({ trials, settings }) => (settings.imported ? [] : trials.flatMap(runsOf))).map(({ code }) => code),
  );
  const gap = controlsWaived(ledger) && controlsGap(ledger, latest(ledger).plan);
  const otherCode = codes.size === 1 && !codes.has(registeredPlan(ledger).fingerprint.code);
  const abandoned = rows.filter(
    (row) => row.standing === "registered" && row.settings.superseded && missingOf(row) > 0,
  );
  return [
    abandoned.length > 0 &&
      `The registered result is unfinished for ${abandoned.map(({ name }) => name).join(", ")}: a post hoc amendment came first.`,
    gap && `The tasks are not proved: ${gap}.`,
    ...seenElsewhereNotices(upToStart(ledger)),
    codes.size > 1 && `The trials ran under ${codes.size} versions of the code: see Settings.`,
    otherCode && "The trials ran under other code or prompts than were registered: see Amendments.",
  ].filter((notice) => typeof notice === "string");
}
