import type { TrialConfig } from "../formats/config.ts";
import { agentConfigFile, runHash } from "../formats/config-file.ts";
import type { Entry } from "../formats/ledger-entry.ts";
import { type Arm, configsOf, type Plan } from "../formats/plan.ts";

/** An arm that has had trials, and the folder that they are in. */
interface StoredArm {
  name: string;
  folder: string;
  /** The `runHash` of each configuration that it ran under. */
  runs: string[];
}

export function folderOf(arm: Arm): string {
  return arm.stored_as ?? arm.name;
}

/**
 * Gives each arm the folder in which its trials are already, so that a rename moves nothing. An arm is a renamed one
 * if it runs just as an earlier arm that is gone did. Two arms never share trials, even if they are the same.
 */
export function followRenames(
  arms: readonly Arm[],
  earlier: readonly StoredArm[],
  runKeyOf: (config: TrialConfig) => string,
): Arm[] {
  const wanted = arms.map((arm) => ({ arm, runs: configsOf([arm]).map(runKeyOf) }));
  type Wanted = (typeof wanted)[number];
  const folders = new Map<Arm, string>();
  const taken = new Set<string>();
  function take({ arm, runs }: Wanted, folder: string): void {
    if (folders.has(arm) || runs.some((run) => taken.has(`${folder}/${run}`))) return;
    folders.set(arm, folder);
    for (const run of runs) taken.add(`${folder}/${run}`);
  }

  const sameName = ({ arm }: Wanted, { name }: StoredArm) => name === arm.name;
  const sameRun = ({ runs: [first = ""] }: Wanted, { runs }: StoredArm) => runs.includes(first);
  const sameReruns = (one: Wanted, { runs }: StoredArm) =>
    one.runs.length > 1 && one.runs.every((run) => runs.includes(run));
  const unchanged = (one: Wanted, stored: StoredArm) => sameName(one, stored) && sameRun(one, stored);
  // The surest matches come first. An arm with new settings keeps its folder, since planned looks identify it by that.
  for (const matches of [unchanged, sameReruns, sameRun, sameName]) {
    for (const one of wanted) for (const stored of earlier) if (matches(one, stored)) take(one, stored.folder);
  }
  for (const one of wanted) {
    take(one, one.arm.name);
    for (let copy = 2; !folders.has(one.arm); copy++) take(one, `${one.arm.name}.${copy}`);
  }
  return arms.map((arm) => ({ ...arm, stored_as: folders.get(arm) === arm.name ? undefined : folders.get(arm) }));
}

/** The plan, with each arm in the folder that its formal trials began in. */
export function withFormalFolders(plan: Plan, ledger: readonly Entry[]): Plan {
  const start = ledger.findIndex(({ kind }) => kind === "start");
  const started = start < 0 ? [] : ledger.slice(start).filter(({ kind }) => kind === "start" || kind === "amend");
  const earlier = started
    .toReversed()
    .flatMap(({ plan: then }) =>
      then.arms.map((arm) => ({ name: arm.name, folder: folderOf(arm), runs: configsOf([arm]).map(runUnder(then)) })),
    );
  return { ...plan, arms: followRenames(plan.arms, earlier, runUnder(plan)) };
}

/** The arms of `after` that `before` has under another name, each with what it was. */
export function renamedArms(before: Plan, after: Plan): Map<Arm, Arm> {
  const runKeyOf = runUnder(after);
  const earlier = before.arms.map((arm) => ({
    name: arm.name,
    folder: arm.name,
    runs: configsOf([arm]).map(runKeyOf),
  }));
  const oldNames = followRenames(after.arms, earlier, runKeyOf).map(folderOf);
  // If one arm took an old arm's name and another its settings, neither is a rename.
  if (new Set(oldNames).size < oldNames.length) return new Map();
  return new Map(
    after.arms.flatMap((arm, index) => {
      const was = before.arms.find(({ name }) => name === oldNames[index]);
      return was && was.name !== arm.name ? [[arm, was] as const] : [];
    }),
  );
}

function runUnder(plan: Plan): (config: TrialConfig) => string {
  return (config) => runHash(agentConfigFile(plan, "formal", config));
}
