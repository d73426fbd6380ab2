import { agentConfigFile, runHash } from "../formats/config-file.ts";
import type { Entry } from "../formats/ledger-entry.ts";
import type { Arm, Plan } from "../formats/plan.ts";

/** An arm that has had trials, and the folder that they are in. */
export interface StoredArm {
  name: string;
  folder: string;
  /** Its `runHash`. */
  run: string;
}

export function folderOf(arm: Arm): string {
  return arm.stored_as ?? arm.name;
}

/**
 * Gives each arm the folder in which its trials are already, so that a rename moves nothing. An arm is a renamed one
 * if it runs just as an earlier arm that is gone did. Two arms never share trials, even if they are the same.
 */
export function followRenames(arms: readonly Arm[], earlier: readonly StoredArm[], runOf: (arm: Arm) => string): Arm[] {
  const taken = new Set<string>();
  const folders = new Map<Arm, string>();
  const isFree = (arm: Arm, folder: string) => !taken.has(`${folder}/${runOf(arm)}`);
  const give = (arm: Arm, folder: string) => {
    folders.set(arm, folder);
    taken.add(`${folder}/${runOf(arm)}`);
  };
  for (const sameName of [true, false]) {
    for (const arm of arms.filter((one) => !folders.has(one))) {
      const own = runOf(arm);
      const match = earlier.find(
        ({ name, folder, run }) => run === own && (name === arm.name) === sameName && isFree(arm, folder),
      );
      if (match) give(arm, match.folder);
    }
  }
  for (const arm of arms.filter((one) => !folders.has(one))) {
    let folder = arm.name;
    for (let copy = 2; !isFree(arm, folder); copy++) folder = `${arm.name}.${copy}`;
    give(arm, folder);
  }
  return arms.map((arm) => ({ ...arm, stored_as: folders.get(arm) === arm.name ? undefined : folders.get(arm) }));
}

/** The plan, with each arm in the folder that its formal trials began in. */
export function withFormalFolders(plan: Plan, ledger: readonly Entry[]): Plan {
  const runOf = (of: Plan, arm: Arm) => runHash(agentConfigFile(of, "formal", arm.config));
  const start = ledger.findIndex(({ kind }) => kind === "start");
  const started = start < 0 ? [] : ledger.slice(start).filter(({ kind }) => kind === "start" || kind === "amend");
  const earlier = started
    .toReversed()
    .flatMap((entry) =>
      entry.plan.arms.map((arm) => ({ name: arm.name, folder: folderOf(arm), run: runOf(entry.plan, arm) })),
    );
  return { ...plan, arms: followRenames(plan.arms, earlier, (arm) => runOf(plan, arm)) };
}
