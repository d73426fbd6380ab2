import { run, workFolder } from "../../rig/shell.ts";
import { MAIN } from "../../rig/swetrial.ts";
import { medianSeconds } from "../measure.ts";
import type { Part } from "./part.ts";

/** The commands that need no experiment. */
export const startUp: Part = async () => {
  const node_s = await medianSeconds(11, () => run(process.execPath, ["-e", ""]));
  const help_s = await medianSeconds(11, () => swetrial("--help"));
  return {
    node_s,
    help_s,
    ratio: help_s / node_s,
    init_s: await medianSeconds(3, () => swetrial("init mine")),
    report_published_s: await medianSeconds(3, () => swetrial("report published")),
    doctor_s: await medianSeconds(1, () => swetrial("doctor").catch(allowSmallDisk)),
    demo_s: await medianSeconds(1, () => swetrial("demo")),
  };
};

/** The benchmarks need less room than `doctor` asks for. */
function allowSmallDisk(error: Error): void {
  if (error.message.match(/^FAIL +\w+/gm)?.join() !== "FAIL  Disk") throw error;
}

function swetrial(args: string): Promise<string> {
  const cwd = workFolder("empty");
  return run(process.execPath, [MAIN, ...args.split(" ")], {
    cwd,
    env: { TMPDIR: cwd, SWETRIAL_REDIS_URL: undefined },
  });
}
