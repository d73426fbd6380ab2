import { type ConfigFile, configHash } from "../formats/config-file.ts";
import type { Experiment } from "../formats/experiment.ts";
import type { Controls } from "../formats/ledger-entry.ts";
import type { Result } from "../formats/result.ts";
import { CONTROL_TRIES, EXPECTED_OUTCOME, sampled } from "../ledger/controls.ts";
import { planFile } from "../ledger/ledger.ts";
import { configPath, trialPath } from "../results/folders.ts";
import { someOf } from "../text/lists.ts";
import type { Verification } from "./verification.ts";

/** The configurations of the finished trials, by `configPath`. */
type ConfigFiles = ReadonlyMap<string, ConfigFile>;

/** Checks each round's exclusions against its trials, as far as those are still there. */
export function checkControls(experiment: Experiment, configFiles: ConfigFiles, found: Verification): void {
  const { ledger, results, problems, notes } = found;
  for (const [index, { controls, plan }] of ledger.entries()) {
    if (!controls) continue;
    const place = `${planFile(experiment, "ledger.jsonl")}:${index + 1}`;
    const excluded = new Set(controls.exclusions.map(({ task }) => task));
    const passed = passedIn(experiment, controls, configFiles, results);
    const tried = sampled(plan).filter((task) => !controls.skipped?.includes(task));
    const unknown = tried.filter((task) => passed(task) === undefined);
    const wrong = tried.filter((task) => passed(task) === excluded.has(task));
    if (wrong.length > 0) problems.push(`${place} does not agree with the control trials of ${someOf(wrong)}`);
    if (unknown.length > 0) notes.push(`${place} cannot be checked for ${someOf(unknown)}: control trials are absent.`);
  }
}

/** Whether a task passed both controls of a round; undefined where its stored trials do not settle that. */
function passedIn(
  experiment: Experiment,
  { config }: Controls,
  configFiles: ConfigFiles,
  results: Map<string, Result>,
) {
  const gold = configFiles.get(configPath(experiment, { split: "controls", arm: "gold", config }));
  if (gold?.source !== "gold") return () => undefined;
  const configs = { gold: config, noop: configHash({ ...gold, source: "noop" }) };
  return (task: string): boolean | undefined => {
    const verdicts = (["gold", "noop"] as const).map((arm) => {
      const id = { split: "controls" as const, arm, config: configs[arm], task };
      const tries = Array.from({ length: CONTROL_TRIES }, (_, at) => results.get(trialPath({ ...id, repeat: at + 1 })));
      if (tries.some((result) => result?.outcome === EXPECTED_OUTCOME[arm])) return true;
      return tries.includes(undefined) ? undefined : false;
    });
    if (verdicts.includes(false)) return false;
    return verdicts.includes(undefined) ? undefined : true;
  };
}
