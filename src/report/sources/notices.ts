import { missingOf, runsOf } from "../../analysis/trials.ts";
import { hashValue } from "../../formats/hash.ts";
import { type Entry, latest } from "../../formats/ledger-entry.ts";
import type { Plan } from "../../formats/plan.ts";
import { controlsGap, controlsWaived } from "../../ledger/controls.ts";
import { registeredPlan, seenElsewhereNotices, upToStart } from "../../ledger/history.ts";
import { counted } from "../../text/figures.ts";
import type { StoredRow, UnnamedRow } from "./stored-rows.ts";

// What a reader must know of an experiment's record before reading any figure.

export function tuningNotices(rows: readonly StoredRow[], plan: Plan): string[] {
  const current = rows.filter(({ settings }) => !settings.superseded);
  const fromVersion1 =
    plan.version_1_prompts && current.some((row) => codesOf(row).some((code) => code !== plan.fingerprint.code));
  return [
    "Tuning results: exploratory, and not the registered result.",
    ...(fromVersion1
      ? ["Some of these trials ran under an earlier release, with the same prompts: see Settings."]
      : []),
    ...repricingNotices(rows),
  ];
}

export function formalNotices(rows: readonly StoredRow[], ledger: readonly Entry[]): string[] {
  const gap = controlsWaived(ledger) && controlsGap(ledger, latest(ledger).plan);
  const abandoned = rows.filter(
    (row) => row.standing === "registered" && row.settings.superseded && missingOf(row) > 0,
  );
  return [
    abandoned.length > 0 &&
      `The registered result is unfinished for ${abandoned.map(({ name }) => name).join(", ")}: a post hoc amendment came first.`,
    gap && `The tasks are not proved: ${gap}.`,
    ...seenElsewhereNotices(upToStart(ledger)),
    codeNotice(rows, ledger),
    ...rows.map((row) => row.regraded.length > 0 && `In ${row.name}, ${regradeNote(row)}.`),
    ...repricingNotices(rows),
  ].filter((notice) => typeof notice === "string");
}

export function regradeNote({ regraded, tasks }: UnnamedRow): string | false {
  return (
    regraded.length > 0 &&
    `${regraded.length} of ${counted(tasks.length, "task")} ${regraded.length === 1 ? "was" : "were"} chosen for a regrade, and the latest verdicts count`
  );
}

function repricingNotices(rows: readonly StoredRow[]): string[] {
  return rows.flatMap(({ name, trials }) => {
    const repriced = trials.flatMap(runsOf).filter((trial) => "cost_limit_moved" in trial);
    const moved = repriced.filter((trial) => trial.cost_limit_moved).length;
    if (repriced.length === 0) return [];
    return `In ${name}, ${counted(repriced.length, "trial")} ran under other prices, and the stored tokens are priced anew. Trials that the cost limit would have ended at another step: ${moved}.`;
  });
}

/** Two versions of the code count as one if they differ only in parts that the plan does not run. */
function codeNotice(rows: readonly StoredRow[], ledger: readonly Entry[]): string | false {
  const registered = registeredPlan(ledger).fingerprint;
  const behaviourOf = (code: string) => {
    const { parts } = ledger.find(({ plan }) => plan.fingerprint.code === code)?.plan.fingerprint ?? {};
    if (!parts) return code;
    const asRegistered =
      registered.parts && Object.entries(registered.parts).every(([part, hash]) => (parts[part] ?? hash) === hash);
    return asRegistered ? registered.code : hashValue(parts);
  };
  const behaviours = new Set(rows.flatMap(codesOf).map(behaviourOf));
  if (behaviours.size > 1) return `The trials ran under ${behaviours.size} versions of the code: see Settings.`;
  return (
    behaviours.size === 1 &&
    !behaviours.has(registered.code) &&
    "The trials ran under other code or prompts than were registered: see Amendments."
  );
}

function codesOf({ trials, settings }: StoredRow): string[] {
  return settings.imported ? [] : trials.flatMap(runsOf).flatMap(({ code }) => code?.split(" then ") ?? []);
}
