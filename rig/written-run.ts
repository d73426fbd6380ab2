import { freeze } from "../src/api/freeze.ts";
import { register } from "../src/api/register.ts";
import { writeScriptedExperiment } from "../src/demo/experiment.ts";
import { demoTasks } from "../src/demo/tasks.ts";
import { Experiment } from "../src/formats/experiment.ts";
import { type ExitReason, JournalEvent, type NewEvent, type Outcome } from "../src/formats/journal.ts";
import { latest } from "../src/formats/ledger-entry.ts";
import { Result, summarize } from "../src/formats/result.ts";
import type { Task } from "../src/formats/task.ts";
import type { TrialId } from "../src/formats/trial-id.ts";
import { FORMAT_VERSION } from "../src/formats/version.ts";
import { readLedger } from "../src/ledger/ledger.ts";
import { recordStart } from "../src/ledger/run-entries.ts";
import { readJournal, trialPath } from "../src/results/folders.ts";
import { plannedTrials, splitByResult } from "../src/results/planned-trials.ts";
import { ResultStore } from "../src/results/result-store.ts";
import type { PlannedTrial } from "../src/results/trial-finder.ts";

/**
 * A started experiment named `x`, whose journals are written by script through the real store, with no container.
 * It is for what only reads results, at sizes that would take hours to run. Its tasks are `acme__kit-0` and on.
 */
export async function writtenRun(root: string, taskCount: number, settings: object) {
  const [task] = demoTasks("an-image") as [Task];
  const tasks = Array.from({ length: taskCount }, (_, index) => ({ ...task, instance_id: `acme__kit-${index}` }));
  const edit = (changes: object) => writeScriptedExperiment(root, "x", tasks, { ...settings, ...changes });
  await edit({});
  await register("x", { root });
  await freeze("x", { root, withoutControls: true });
  const experiment = new Experiment(root, "x");
  recordStart(experiment);
  const store = new ResultStore(experiment);
  let head = latest(readLedger(experiment));

  const append = (id: TrialId, events: NewEvent[]) =>
    store.appendJournal(
      id,
      events.map((event) => JSON.stringify(JournalEvent.parse({ at: Date.now(), ...event }))),
    );
  return {
    edit,
    append,
    /** The formal trials that the latest plan still calls for. */
    pending(): PlannedTrial[] {
      head = latest(readLedger(experiment));
      return splitByResult(store, plannedTrials(store, head.plan, "formal")).pending;
    },
    begin({ id, configFile }: PlannedTrial, problem = "Fix the sum."): void {
      store.saveConfigFile(id, configFile);
      store.openJournal(id);
      append(id, [
        { type: "open", version: FORMAT_VERSION, trial: trialPath(id) },
        { type: "claim", worker: "a-worker", code: head.plan.fingerprint.code },
        { type: "start", image: "an-image", window: null, system: "Be brief.", task: problem },
      ]);
    },
    finish(id: TrialId, events: NewEvent[]): void {
      append(id, events);
      const all = readJournal(experiment, id);
      const result = { version: FORMAT_VERSION, ...id, repo: task.repo, difficulty: null, ...summarize(all) };
      store.finish(Result.parse(result), all, head.hash);
    },
  };
}

/** A call that costs one cent, and asks for `command` if there is one. */
export function callEvents(
  step: number,
  text: string,
  command?: string,
  purpose: "agent" | "compaction" = "agent",
): NewEvent[] {
  const tool_calls = command ? [{ id: `call-${step}`, name: "bash", arguments: JSON.stringify({ command }) }] : [];
  const usage = { input: 2000, cached_input: 0, cache_write: 0, output: 100, reasoning: 0 };
  const reply = { text, reasoning: "", tool_calls, cut_off: false };
  return [
    { type: "request", purpose, worst_cost: 1 },
    { type: "call", purpose, reply, usage, cost: 0.01, estimate: usage.input, ms: 1 },
  ];
}

export function stepEvents(step: number, command: string, output: string): NewEvent[] {
  const result = { output, exit_code: 0, timed_out: false, ms: 1 };
  return [
    ...callEvents(step, `scripted step ${step}`, command),
    { type: "action", id: step, tool_call: `call-${step}`, tool: "bash", command, ...result },
  ];
}

interface Ending {
  outcome: Outcome;
  reason?: ExitReason;
  /** The failing tests that the fix must make pass, and those that passed before. */
  target?: string[];
  other?: string[];
  output?: string;
  patch?: string;
}

export function endingEvents(task: string, ending: Ending): NewEvent[] {
  const { outcome, reason = "submitted", target = [], other = [], output = "", patch = "-old\n+new\n" } = ending;
  const tests_status = { FAIL_TO_PASS: { failure: target }, PASS_TO_PASS: { failure: other } };
  const report = JSON.stringify({ [task]: { resolved: outcome === "resolved", tests_status } });
  const tested = outcome === "resolved" || outcome === "unresolved";
  const files = { ...(tested && { "report.json": report }), "test_output.txt": output };
  return [
    { type: "exit", reason, patch: outcome === "empty_patch" ? "" : patch, left_out: [] },
    { type: "verdict", outcome, flags: [], image: null, files },
  ];
}
