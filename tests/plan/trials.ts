import { plannedWork, takeStock } from "../../src/controller/work.ts";
import { planToRun } from "../../src/plan/admit.ts";
import { latest, readLedger } from "../../src/plan/ledger.ts";
import { recordPins, recordStart, recordStop } from "../../src/plan/record.ts";
import { JournalEvent } from "../../src/protocol/events.ts";
import { costOf } from "../../src/protocol/spend.ts";
import { trialPath } from "../../src/results/folders.ts";
import { summarize } from "../../src/results/result.ts";
import { Store } from "../../src/results/store.ts";

const IMAGE = "sha256:pinned";

/** Stores a made-up trial as the controller would. `lie` changes its journal, or its result, on the way. */
export function storeTrial(store, { plan, tasks }, { id, setup }, options = {}) {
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
      cost: setup.config ? costOf(usage, setup.config.model.prices) : null,
      estimate: 1,
      ms: 1,
    },
    { type: "exit", reason, patch: "-old\r\n+new\n", left_out: [] },
    { type: "verdict", outcome: resolved ? "resolved" : "unresolved", flags: [], image: IMAGE, files },
  ].map((event) => JournalEvent.parse({ ...event, at: 1, ...lie[event.type] }));
  const { repo, difficulty } = tasks.get(id.task);
  store.saveSetup(id, setup);
  store.openJournal(id);
  store.appendJournal(
    id,
    events.map((event) => JSON.stringify(event)),
  );
  const result = { version: 1, ...id, repo, difficulty, ...summarize(events), ...lie.result };
  store.finish(result, events, latest(readLedger(store.name)).hash);
}

/** Stands in for `run`, with no worker: `optionsOf` says how each trial ends. Gives the trials that it stored. */
export async function storeSplit(split, optionsOf = () => ({})) {
  const admitted = await planToRun("exp", split);
  if (split === "formal") recordStart("exp");
  const store = new Store("exp");
  const work = plannedWork(admitted.plan, split, admitted.plan.arms);
  const stored = [];
  for (let [next] = takeStock(store, work).pending; next; [next] = takeStock(store, work).pending) {
    storeTrial(store, admitted, next, optionsOf(next.id, stored.length));
    stored.push(next);
  }
  const images = Object.fromEntries([...admitted.tasks.values()].map(({ image }) => [image, IMAGE]));
  recordPins("exp", { images, windows: {} });
  if (split === "formal") recordStop("exp", { entries: store.entries, head: store.last.hash });
  return stored;
}
