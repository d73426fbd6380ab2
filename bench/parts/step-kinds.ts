import { join } from "node:path";
import { run, workFolder } from "../../rig/shell.ts";
import { MAIN } from "../../rig/swetrial.ts";
import { scriptedEnvironment, writeScriptedExperiment } from "../../src/demo/experiment.ts";
import type { Task } from "../../src/formats/task.ts";
import { median } from "../measure.ts";
import { modelPlaying, type Part } from "./part.ts";

const KINDS = {
  idle: "true",
  temporary_file: "echo $RANDOM >/tmp/file-$RANDOM",
  edit: "echo '# edited' >>sympy/core/basic.py",
};
/** Python writes its caches into many folders, which must then be searched at every step. */
const FIRST = "python -c 'import sympy'";

/**
 * What a step costs, by what its command writes, with a model that answers at once.
 * With SWETRIAL_BENCH_RELEASE, the folder of another release that is built, it is compared with that release's.
 */
export const stepKinds: Part = async ({ tasks: [task], short }) => {
  const release = process.env.SWETRIAL_BENCH_RELEASE;
  const steps = short ? 5 : 40;
  const ours = await stepMs(MAIN, task, steps);
  const theirs = release ? await stepMs(join(release, "dist/src/cli/main.js"), task, steps) : undefined;
  const figures: Record<string, number> = {};
  for (const [kind, ms] of ours) {
    figures[`${kind}_ms`] = ms;
    const before = theirs?.get(kind);
    if (before) Object.assign(figures, { [`${kind}_release_ms`]: before, [`${kind}_ratio`]: ms / before });
  }
  return figures;
};

/** The median time between two requests, for each kind. */
async function stepMs(main: string, task: Task, steps: number): Promise<Map<string, number>> {
  const commands = [FIRST, ...Object.values(KINDS).flatMap((command) => Array<string>(steps).fill(command))];
  const arrivals: number[] = [];
  await using model = await modelPlaying(() => {
    arrivals.push(performance.now());
    return commands;
  });
  const place = { cwd: workFolder("swetrial"), env: scriptedEnvironment(model.url) };
  await writeScriptedExperiment(place.cwd, "bench", [task], { arms: { full: {} } });
  for (const command of ["register bench", "freeze bench --without-controls", "run bench --split formal"]) {
    await run(process.execPath, [main, ...command.split(" ")], place);
  }
  const gaps = arrivals.slice(2).map((time, index) => time - (arrivals[index + 1] ?? 0));
  return new Map(Object.keys(KINDS).map((kind, at) => [kind, median(gaps.slice(at * steps, (at + 1) * steps))]));
}
