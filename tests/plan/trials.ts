import { JournalEvent } from "../../src/formats/journal.ts";
import { summarize } from "../../src/formats/result.ts";
import { costOf } from "../../src/formats/spend.ts";
import { readDocument } from "../../src/ledger/ledger.ts";
import { planToRun } from "../../src/ledger/plan-to-run.ts";
import { recordPins, recordStart, recordStop } from "../../src/ledger/run-entries.ts";
import { trialPath } from "../../src/results/folders.ts";
import { plannedTrials, splitByResult } from "../../src/results/planned-trials.ts";
import { ResultStore } from "../../src/results/result-store.ts";
import { named } from "../support/cli.ts";

const IMAGE = "sha256:pinned";

/** Stores a made-up trial as the controller would. `lie` changes its journal, or its result, on the way. */
export function storeTrial(store, { plan, tasks }, { id, configFile }, options = {}) {
  const { reason = "submitted", resolved = true, lie = {} } = options;
  const usage = { input: 1000, cached_input: 0, cache_write: 0, output: 10, reasoning: 0 };
  const reply = { text: "Done", reasoning: "", tool_calls: [], cut_off: false };
  const files = { "report.json": JSON.stringify({ [id.task]: { resolved } }), "test_output.txt": "a\r\nb\n" };
  const events = [
    { type: "open", version: 1, trial: trialPath(id) },
    { type: "claim", worker: "w", code: plan.fingerprint.code },
    { type: "start", image: IMAGE, window: null, system: "s", task: "t" },
    { type: "request", purpose: "agent", worst_cost: 1 },
    {
      type: "call",
      purpose: "agent",
      reply,
      usage,
      cost: configFile.config ? costOf(usage, configFile.config.model.prices) : null,
      estimate: 1,
      ms: 1,
    },
    { type: "exit", reason, patch: "-old\r\n+new\n", left_out: [] },
    { type: "verdict", outcome: resolved ? "resolved" : "unresolved", flags: [], image: IMAGE, files },
  ].map((event) => JournalEvent.parse({ ...event, at: 1, ...lie[event.type] }));
  const { repo, difficulty } = tasks.get(id.task);
  store.saveConfigFile(id, configFile);
  store.openJournal(id);
  store.appendJournal(
    id,
    events.map((event) => JSON.stringify(event)),
  );
  const result = { version: 1, ...id, repo, difficulty, ...summarize(events), ...lie.result };
  store.finish(result, events, readDocument(store.experiment).head);
}

/** Stands in for `run`, with no worker: `optionsOf` says how each trial ends. Gives the trials that it stored. */
export async function storeSplit(split, optionsOf = () => ({}), experiment = named("exp")) {
  const toRun = await planToRun(experiment, split);
  if (split === "formal") {
    const images = Object.fromEntries([...toRun.tasks.values()].map(({ image }) => [image, IMAGE]));
    recordPins(experiment, { images, windows: {} });
    recordStart(experiment);
  }
  const store = new ResultStore(experiment);
  const work = plannedTrials(store, toRun.plan, split);
  const stored = [];
  for (let [next] = splitByResult(store, work).pending; next; [next] = splitByResult(store, work).pending) {
    storeTrial(store, toRun, next, optionsOf(next.id, stored.length));
    stored.push(next);
  }
  if (split === "formal") recordStop(experiment, { entries: store.entries, head: store.last.hash });
  return stored;
}
