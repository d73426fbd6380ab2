import { cpSync } from "node:fs";
import { afterAll, beforeEach } from "vitest";
import { register } from "../../src/api/register.ts";
import { Refusal } from "../../src/formats/errors.ts";
import { latest } from "../../src/formats/ledger-entry.ts";
import { readLedger } from "../../src/ledger/ledger.ts";
import { recordAmendment, recordFreeze } from "../../src/ledger/plan-changes.ts";
import { planToRun } from "../../src/ledger/plan-to-run.ts";
import { recordControls } from "../../src/ledger/run-entries.ts";
import { named, userFolder } from "../support/cli.ts";

export function row(number, changes = {}) {
  const repo = ["acme/anvil", "acme/rocket", "zeta/kite"][number % 3];
  return {
    instance_id: `${repo.replace("/", "__")}-${number}`,
    repo,
    version: "1.0",
    base_commit: "abc",
    problem_statement: `Secret statement ${number}: caf\u00e9\u2028second line`,
    patch: "gold\n",
    test_patch: "tests\n",
    image: `image-${number}:latest`,
    eval_script: ": '>>>>> Start Test Output'\ntrue\n: '>>>>> End Test Output'\n",
    log_parser: "parse_log_pytest",
    eval_type: "pass_and_fail",
    FAIL_TO_PASS: ["test_new"],
    PASS_TO_PASS: ["test_old"],
    difficulty: number % 2 ? "easy" : "hard",
    ...changes,
  };
}

export const rows = (count) => Array.from({ length: count }, (_, index) => row(index + 1));
export const jsonl = (values) => values.map((value) => `${JSON.stringify(value)}\n`).join("");

export const EXPERIMENT = {
  dataset: { source: "tasks.jsonl" },
  sample: { seed: 7, formal: 6, tuning: 3 },
  model: { name: "scripted", prices: { input: 1, output: 2 } },
  arms: { full: {}, small: { context: { strategy: "structured", limit: 16000, threshold: 12000 } } },
};

/** Gives every test a fresh current folder, with 30 tasks and the experiment `exp`. */
export function inUserFolder() {
  const here = {
    folder: undefined,
    edit: (changes = {}, name = "exp") => here.folder.write(`experiments/${name}.yaml`, { ...EXPERIMENT, ...changes }),
  };
  beforeEach(() => {
    const before = process.cwd();
    here.folder = userFolder({ "tasks.jsonl": jsonl(rows(30)) });
    here.edit();
    process.chdir(here.folder.path);
    return () => {
      process.chdir(before);
      here.folder[Symbol.dispose]();
    };
  });
  return here;
}

/** Runs `build` in the first test that asks. Later tests get a copy of the folder as it left it, and its value. */
export function sharedSetUp(build) {
  const kept = userFolder();
  afterAll(() => kept[Symbol.dispose]());
  let built = null;
  return async () => {
    if (built) {
      cpSync(kept.path, ".", { recursive: true });
      return built.value;
    }
    built = { value: await build() };
    cpSync(".", kept.path, { recursive: true });
    return built.value;
  };
}

/** The commands that write the ledger, without the cost of a process each. */
export const exp = {
  register: (name = "exp") => register(name, { root: "." }).then(() => readLedger(named(name))),
  freeze: (withoutControls = true) => recordFreeze(named("exp"), readLedger(named("exp")), withoutControls),
  amend: (options = {}) => recordAmendment(named("exp"), readLedger(named("exp")), { reason: "A test", ...options }),
  plan: () => latest(readLedger(named("exp"))).plan,
  /** Records a round of controls in which `failed` failed. */
  async controls(...failed) {
    const { plan } = await planToRun(named("exp"), "controls");
    recordControls(named("exp"), {
      plan,
      origin: "round",
      exclusions: failed.map((task) => ({ task, reason: "Failed." })),
    });
  },
};

/** The message with which `action` is refused. */
export async function refusalOf(action) {
  try {
    await action();
  } catch (error) {
    if (error instanceof Refusal) return error.message;
    throw error;
  }
  throw new Error("It was not refused.");
}
