import { existsSync, readFileSync } from "node:fs";
import { z } from "zod";
import type { Experiment } from "../formats/experiment.ts";
import { parseJson } from "../formats/json.ts";
import type { TrialId } from "../formats/trial-id.ts";
import { trialFile } from "./folders.ts";

const Statuses = z.record(z.string(), z.object({ failure: z.array(z.string()) }));
const HarnessReport = z.record(z.string(), z.object({ tests_status: Statuses }));

/** From the harness's report.json. Null where that names no tests, as when the patch did not apply. */
export function failingTestsIn(report: string) {
  const [{ tests_status } = {}] = Object.values(HarnessReport.safeParse(parseJson(report)).data ?? {});
  if (!tests_status) return null;
  return { target: tests_status.FAIL_TO_PASS?.failure ?? [], other: tests_status.PASS_TO_PASS?.failure ?? [] };
}

export function readFailingTests(experiment: Experiment, id: TrialId) {
  const file = trialFile(experiment, id, "grading", "report.json");
  return existsSync(file) ? failingTestsIn(readFileSync(file, "utf8")) : null;
}
