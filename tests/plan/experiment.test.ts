import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { readExperiment } from "../../src/experiment/experiment-file.ts";
import { resolveSettings } from "../../src/experiment/resolve.ts";
import { Refusal } from "../../src/formats/errors.ts";
import { named } from "../support/cli.ts";
import { EXPERIMENT, inUserFolder, refusalOf } from "./support.ts";

const here = inUserFolder();
const BASE = "dataset: { source: verified }\nsample: { formal: 5 }\nmodel: { name: m }\n";
const PLAIN = `${BASE}arms:\n  a: {}\n`;

function resolve(content) {
  here.folder.write("experiments/exp.yaml", typeof content === "string" ? content : { ...EXPERIMENT, ...content });
  return resolveSettings(readExperiment(named("exp"), []), []);
}

const contextOf = (context, on_overflow) => resolve({ arms: { a: { context, on_overflow } } }).arms[0];

test("a minimal file gets every default", () => {
  const grading = { memory_gb: 16, processes: 8192, seconds: 1800, network: true, sys_admin: false };
  const plan = resolve(PLAIN);
  expect(plan).toMatchObject({ title: "exp", repeats: 1, budget: null, grading, comparisons: [] });
  expect(plan.arms[0].config).toEqual({
    model: {
      provider: "openai",
      name: "m",
      api: "responses",
      reasoning_effort: null,
      temperature: null,
      max_output_tokens: 16384,
      prices: null,
    },
    limits: { steps: 250, cost_per_task: null, command_seconds: 60, trial_minutes: 120, format_errors: 3 },
    context: { strategy: "none", limit: null, threshold: null, output_cap: 20000 },
    instructions: null,
    platform: "linux/amd64",
    sandbox: { memory_gb: 16, processes: 8192 },
    grading,
  });
});

test("a section with nothing in it is as if it were left out", () => {
  expect(resolve(`${BASE}limits:\n  # steps: 2\ngrading:\ncomparisons:\narms:\n  a:\n`)).toEqual(resolve(PLAIN));
});

test("an arm overrides the model, the limits and the instructions", () => {
  const other = { model: { provider: "local" }, limits: { steps: 5 }, instructions: null };
  const { arms } = resolve({
    limits: { steps: 9, format_errors: 1 },
    instructions: "Be brief.",
    arms: { a: {}, other },
  });
  expect(arms[0].config).toMatchObject({ limits: { steps: 9 }, instructions: "Be brief." });
  expect(arms[1].config).toMatchObject({
    model: { name: "scripted", api: "chat", prices: null },
    limits: { steps: 5, format_errors: 1 },
    instructions: null,
  });
});

test.each([
  [
    { strategy: "handoff", limit: 16001 },
    { threshold: 8000, output_cap: 20000 },
  ],
  [
    { strategy: "structured", limit: 128000 },
    { threshold: 111616, output_cap: 4000 },
  ],
  [
    { strategy: "mask", limit: null },
    { limit: null, threshold: null },
  ],
])("the context %j resolves to %j", (context, resolved) => {
  expect(contextOf(context).config.context).toMatchObject(resolved);
});

test("a rerun keeps the arm's strategy and output cap, but not the threshold of another limit", () => {
  const context = { strategy: "structured", limit: 16000, threshold: 15000, output_cap: 999 };
  expect(contextOf(context, { limit: 24000 }).on_overflow).toEqual({ ...context, limit: 24000, threshold: 12000 });
});

test("comments, key order, anchors, a BOM and other line ends change nothing", () => {
  const clean = resolve(`${BASE}arms:\n  a: { limits: { steps: 2 } }\n  b: { limits: { steps: 2 } }\n`);
  const typed = `\ufeff# Mine\n---\narms:\n  a: &a\n    limits: {steps: 2}  # few\n\n  b: { <<: *a }\n${BASE}`;
  for (const end of ["\n", "\r\n", "\r"]) expect(resolve(typed.replaceAll("\n", end))).toEqual(clean);
});

describe("a refusal names the file, the line and the fix", () => {
  const arm = (text) => `${BASE}arms:\n  a:\n    ${text}\n`;
  test.each([
    [`${PLAIN}limits:\n  step_limt: 2\n`, ":7: limits.step_limt is not a known key. The nearest is steps."],
    [PLAIN.replace("sample", "Sample"), ":2: Sample is not a known key. The nearest is sample."],
    [arm("context: { stratgy: none }"), ":6: arms.a.context.stratgy is not a known key. The nearest is strategy."],
    [`${PLAIN}comparisons:\n- { arm: a, base: a }\n`, ":7: comparisons.0.base is not a known key. The nearest is base"],
    [arm("limits: { budget: 2 }"), ":6: arms.a.limits.budget is not a known key. The budget is the whole experiment's"],
    [arm("strategy: handoff"), ":6: arms.a.strategy is not a known key. It belongs under context."],
    [arm("model: { api_key: sk-secret }"), "Keys and addresses come from the environment"],
    [arm("context: { strategy: handoff, limit: 16,000 }"), "Write numbers with no comma"],
    [arm("context: { strategy: handoff, limit: 16K }"), 'must be a plain number, such as 16000 or 0.5, not "16K"'],
    [arm("context: { strategy: handoff, limit: 16.000 }"), ":6: 16.000 could be 16 or 16000"],
    [`title:\u00a0Pasted\n${PLAIN}`, "Retype the line's non-breaking spaces"],
    [arm("context: { strategy: summary }"), "must be one of none, handoff, structured, mask"],
    [arm("context: { strategy: none, limit: 8000 }"), "the strategy none never compacts"],
    [arm("context: { strategy: mask, limit: 8000, threshold: 8000 }"), "threshold must be below the limit of 8000"],
    [arm("on_overflow: {}"), ":6: arms.a.on_overflow is the same as the arm's context"],
    [BASE, ":1: arms is missing."],
    [`${BASE}arms: {}\n`, ":4: arms must hold 1 to 100 arms"],
    [`${PLAIN}  a: {}\n`, ":6: a is given twice"],
    [`${PLAIN}  A: {}\n`, ":6: arms.A would share a folder with the arm a"],
    [`${PLAIN}limits: { budget: 5 }\n`, ":6: limits.budget cannot be held, since the arm a has no prices"],
    [arm("limits: { cost_per_task: 1 }"), ":6: arms.a.limits.cost_per_task cannot be held"],
    [`${PLAIN}comparisons: [{ arm: a, baseline: b }]\n`, ":6: comparisons.0 names b, which is not one of the arms"],
    [`${PLAIN}comparisons: [{ arm: a, baseline: a }]\n`, "compares an arm with itself"],
    [`${PLAIN}  b: {}\ncomparisons: [{ arm: a, baseline: b, margin: 10 }]\n`, "write 0.1 for 10 points"],
    [`${PLAIN}grading: { network: no }\n`, 'grading.network must be true or false, not "no"'],
    [`${PLAIN}\ttitle: x\n`, ":6: not valid YAML"],
    [`${PLAIN}tools:\n  t: { parameters: &p { type: object, x: *p } }\n`, ":7: *p lies within the value"],
    [`${PLAIN}title: *nothing\n`, "not valid YAML"],
    [`${PLAIN}title: ${"[".repeat(40)}${"]".repeat(40)}\n`, "nested more than 16 levels"],
    [`${PLAIN}title: ${"[".repeat(20_000)}\n`, "nested more than 16 levels"],
    [`${PLAIN}#${"x".repeat(1e6)}\n`, "over the limit of 1 MB"],
    ["", ":1: the file must be keys with values"],
  ])("case %#", async (content, message) => {
    expect(await refusalOf(() => resolve(content))).toContain(message);
  });

  test.each(["..", "a/b", "a:b", "a b", ".hidden", "dot.", "NUL", "é", "__proto__", "x".repeat(200)])(
    "the arm name %s is no safe folder name",
    async (name) => {
      const message = await refusalOf(() => resolve(`${BASE}arms:\n  ok: {}\n  "${name}": {}\n`));
      expect(message).toMatch(/cannot name a folder|not a plain name/);
    },
  );
});

test("any damage to a file gives a plan or a refusal, never a crash", () => {
  const text = `${PLAIN}  b:\n    context: { strategy: mask, limit: 9000 }\ncomparisons:\n  - { arm: a, baseline: b }\n`;
  const piece = fc.oneof(
    fc.string({ maxLength: 4 }),
    fc.constantFrom("\n", ": ", "- ", "&x ", "*x", "? ", "<<: ", "!!set "),
  );
  const property = fc.property(fc.nat(text.length), fc.nat(12), piece, (at, cut, inserted) => {
    try {
      resolve(text.slice(0, at) + inserted + text.slice(at + cut));
    } catch (error) {
      expect(error).toBeInstanceOf(Refusal);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 300 });
});
