// The thread in which `view` keeps its figures up to date. A large report takes seconds, which must not delay the steps.
import { setTimeout as sleep } from "node:timers/promises";
import { parentPort, workerData } from "node:worker_threads";
import { messageOf, Refusal } from "../formats/errors.ts";
import { Audit } from "../viewer/live/audit.ts";
import { type PageSnapshot, stampOf, stampOfFile, takeSnapshot } from "../viewer/live/snapshot.ts";
import { withEditsNoted } from "../viewer/trial/stories.ts";
import { locate } from "./project.ts";
import { fileNamedBy, type ReportOptions, report } from "./report.ts";

export interface ThreadInput {
  target: string;
  options: ReportOptions;
  isExperiment: boolean;
}

export type ThreadOutput = { snapshot: PageSnapshot } | { problem: string; refused: boolean };

const PAUSE_MS = 200;

const { target, options, isExperiment }: ThreadInput = workerData;
const post = (output: ThreadOutput) => parentPort?.postMessage(output);
const audit = new Audit();
const makeReport = async () => withEditsNoted(await report(target, options), audit.altered);

for (let last: { stamp: string; snapshot: PageSnapshot } | undefined; ; ) {
  const began = Date.now();
  try {
    const experiment = isExperiment ? locate(target, options) : null;
    const files = experiment ? stampOf(experiment) : stampOfFile(fileNamedBy(target, options) ?? "");
    const stamp = `${files} ${audit.altered.length}`;
    if (stamp !== last?.stamp) {
      last = { stamp, snapshot: await takeSnapshot(experiment, makeReport) };
      post({ snapshot: last.snapshot });
    }
    if (experiment) audit.takeTurn(experiment, last.snapshot);
  } catch (error) {
    post({ problem: messageOf(error), refused: error instanceof Refusal });
    last = undefined;
  }
  // The run needs this machine more than its viewer does.
  await sleep(PAUSE_MS + 2 * (Date.now() - began));
}
