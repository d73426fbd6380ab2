import { configHash, suppliedConfigFile } from "../formats/config-file.ts";
import { type Entry, isFrozen } from "../formats/ledger-entry.ts";
import { type Plan, Split, tasksOf } from "../formats/plan.ts";

export const CONTROL_TRIES = 3;
/** A task passes a control if any try ends so. */
export const EXPECTED_OUTCOME = { gold: "resolved", noop: "unresolved" } as const;

export function controlsConfig(plan: Plan, origin: string): string {
  return configHash(suppliedConfigFile(plan, "gold", origin));
}

/** Why the latest controls do not cover the plan, or undefined where they do. */
export function controlsGap(ledger: readonly Entry[], plan: Plan): string | undefined {
  const entry = ledger.findLast(({ controls }) => controls);
  if (!entry?.controls) return "no controls have been run";
  const { origin, config, grader, skipped = [] } = entry.controls;
  if (config !== controlsConfig(plan, origin))
    return "the dataset, platform, harness or grading changed after the controls";
  const graderNow = plan.fingerprint.parts?.grader;
  if (grader && grader !== graderNow) return "the code that calls the harness changed after the controls";
  const proved = new Set(sampled(entry.plan).filter((task) => !skipped.includes(task)));
  if (!Split.options.flatMap((split) => tasksOf(plan, split)).every((task) => proved.has(task)))
    return "the sample changed after the controls";
  const pins = Object.entries(entry.plan.pins.images);
  if (pins.some(([image, pin]) => plan.pins.images[image] !== pin))
    return "the images were repinned after the controls";
  return undefined;
}

/** Whether a frozen plan may run although no controls cover it. */
export function controlsWaived(ledger: readonly Entry[]): boolean {
  const last = ledger.findLast(({ without_controls, controls }) => without_controls || controls);
  return isFrozen(ledger) && last?.without_controls === true;
}

export function sampled({ sample }: Pick<Plan, "sample">): string[] {
  return [...sample.formal, ...sample.tuning];
}
