import { register } from "../../src/api/register.ts";
import { renderReport } from "../../src/api/render-report.ts";
import { report } from "../../src/api/report.ts";
import { show } from "../../src/api/show.ts";
import { agentConfigFile, configHash, rerunConfigFile } from "../../src/formats/config-file.ts";
import { JournalEvent } from "../../src/formats/journal.ts";
import { summarize } from "../../src/formats/result.ts";
import { readLedger } from "../../src/ledger/ledger.ts";
import { recordAmendment, recordFreeze } from "../../src/ledger/plan-changes.ts";
import { recordStart } from "../../src/ledger/run-entries.ts";
import { ResultStore } from "../../src/results/result-store.ts";
import { storyText } from "../../src/viewer/trial/story-text.ts";
import { named, userFolder } from "../support/cli.ts";

export const TASKS = Array.from({ length: 10 }, (_, index) => `acme__${index % 2 ? "tools" : "kit"}-${index}`);
export const FORMAL = TASKS.slice(0, 8);
export const STRUCTURED = { context: { strategy: "structured", limit: 16000, threshold: 12000 } };
export const ON_OVERFLOW = { limit: 24000, threshold: 18000 };

/** A registered experiment named `study`, whose trials a test writes itself, through the real store. */
export async function storedExperiment(settings = {}) {
  const folder = userFolder({ "tasks.jsonl": TASKS.map((id) => JSON.stringify(datasetRow(id))).join("\n") });
  let file = {
    dataset: { source: "tasks.jsonl" },
    sample: { formal: FORMAL, tuning: TASKS.slice(8) },
    model: { name: "scripted-model", prices: { input: 4, cached_input: 0.4, output: 20 } },
    arms: { full: {}, small: STRUCTURED },
  };
  // Tests call the API in this process, which is many times quicker than a command.
  const before = process.cwd();
  const remove = folder[Symbol.dispose];
  process.chdir(folder.path);
  const study = Object.assign(folder, {
    edit(changes) {
      file = { ...file, ...changes };
      folder.write("experiments/study.yaml", file);
    },
    async begin() {
      await recordFreeze(named("study"), readLedger(named("study")), true);
      recordStart(named("study"));
    },
    async amend(changes, reason = "a reason") {
      study.edit(changes);
      await recordAmendment(named("study"), readLedger(named("study")), { reason });
    },
    /** Finishes trials under the ledger's latest plan: one for each task for which `script` gives its facts. */
    finish(armName, script, { split = "formal", rerun = false, repeat = 1 } = {}) {
      const { plan, hash } = readLedger(named("study")).at(-1);
      const arm = plan.arms.find(({ name }) => name === armName);
      const configFile = rerun ? rerunConfigFile(plan, split, arm) : agentConfigFile(plan, split, arm.config);
      const store = new ResultStore(named("study"));
      const setupId = { split, arm: armName, config: configHash(configFile) };
      store.saveConfigFile(setupId, configFile);
      for (const task of plan.sample[split]) {
        const facts = script(TASKS.indexOf(task));
        if (!facts) continue;
        const id = { ...setupId, task, repeat };
        const events = journal(task, { code: plan.fingerprint.code, ...facts });
        const { repo, difficulty } = datasetRow(task);
        store.openJournal(id);
        store.appendJournal(
          id,
          events.map((event) => JSON.stringify(event)),
        );
        store.finish({ version: 1, ...id, repo, difficulty, ...summarize(events) }, events, hash);
      }
    },
    text: async (format, options) => renderReport(await report("study", options), format),
    report: async (options) => JSON.parse(await study.text("json", options)),
    show: async (task, options) => (await show("study", task, options)).map(storyText).join(""),
    [Symbol.dispose]() {
      process.chdir(before);
      remove();
    },
  });
  study.edit(settings);
  await register("study", { root: "." });
  return study;
}

function datasetRow(instance_id) {
  return {
    instance_id,
    repo: instance_id.replace("__", "/").replace(/-\d+$/, ""),
    version: "1",
    problem_statement: "Fix it.",
    patch: "a patch",
    test_patch: "a patch",
    image: "an-image",
    eval_script: ": '>>>>> Start Test Output'\ntrue\n: '>>>>> End Test Output'\n",
    log_parser: "parse_log_tap",
    eval_type: "pass_and_fail",
    FAIL_TO_PASS: ["adds up"],
    PASS_TO_PASS: [],
    difficulty: /[0-3]$/.test(instance_id) ? "easy" : "hard",
  };
}

const STATE = {
  version: 1,
  as_of: 2,
  goal: { conditions: ["the sum is right"] },
  constraints: [],
  facts: [{ id: "f1", text: "sum.sh subtracts", status: "stale", evidence: [1], files: ["sum.sh"] }],
  changes: [],
  checks: [],
  dead_ends: [],
  plan: ["run the tests"],
  next_action: "run the tests",
  pointers: [],
};

/** Every step has 1,000 tokens in, of which 500 are cached, and 100 out. `text` goes wherever a model's can. */
function journal(task, { resolved, exit = "submitted", cost = 0.3, flags = [], text = "ok", steps = 3, ...more }) {
  const usage =
    "usage" in more ? more.usage : { input: 1000, cached_input: 500, cache_write: 0, output: 100, reasoning: 0 };
  const step = (id) => {
    const call = { id: `call${id}`, name: "bash", arguments: JSON.stringify({ command: `echo ${text}` }) };
    const reply = { text, reasoning: "", tool_calls: [call], cut_off: false };
    const ran = { command: `echo ${text}`, output: text, exit_code: 0, timed_out: false, ms: 1 };
    return [
      { type: "request", purpose: "agent", worst_cost: 2 },
      { type: "call", purpose: "agent", reply, usage, cost: usage && cost / steps, estimate: 990, ms: 1 },
      { type: "action", id, tool_call: call.id, tool: "bash", ...ran },
      ...(id === 2 ? [{ type: "files", action: 1, changes: [{ path: "sum.sh", mode: null, content: null }] }] : []),
      ...(id === 2 ? [{ type: "compaction", method: "patch", text, state: STATE, stale: ["f1"] }] : []),
    ];
  };
  const tests_status = { FAIL_TO_PASS: { failure: resolved ? [] : [`adds up ${text}`] } };
  const files = { "report.json": JSON.stringify({ [task]: { resolved, tests_status } }) };
  return [
    { type: "open", version: 1, trial: task },
    { type: "claim", worker: "a worker", code: more.code },
    { type: "start", image: "an-image", window: null, system: "Be brief.", task: `Fix ${text}` },
    ...(more.lostCall ? [{ type: "request", purpose: "agent", worst_cost: 2 }] : []),
    ...Array.from({ length: steps }, (_, index) => step(index + 1)).flat(),
    { type: "exit", reason: exit, patch: `diff --git a/sum.sh b/sum.sh\n-old\n+${text}\n`, left_out: [] },
    { type: "verdict", outcome: resolved ? "resolved" : "unresolved", flags, image: null, files },
  ].map((event) => JournalEvent.parse({ at: 1.8e12, ...event }));
}
