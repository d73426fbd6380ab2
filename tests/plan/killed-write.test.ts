import { mkdirSync, mkdtempSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test } from "vitest";
import { endingEvents, writtenRun } from "../../rig/written-run.ts";
import { Experiment } from "../../src/formats/experiment.ts";
import { trialFile } from "../../src/results/folders.ts";

test("a file that a killed run had half written is gone once its trial is finished", async () => {
  const root = mkdtempSync(join(tmpdir(), "swetrial-killed-"));
  onTestFinished(() => rmSync(root, { recursive: true }));
  const written = await writtenRun(root, 1, { arms: { full: {} } });
  const [trial] = written.pending();
  written.begin(trial);
  const grading = trialFile(new Experiment(root, "x"), trial.id, "grading");
  mkdirSync(grading);
  writeFileSync(join(grading, "report.json.part"), '{"acme');

  written.finish(trial.id, endingEvents(trial.id.task, { outcome: "resolved" }));
  expect(readdirSync(grading).sort()).toEqual(["report.json", "test_output.txt"]);
});
