import { execFileSync } from "node:child_process";
import { mkdirSync, symlinkSync } from "node:fs";
import { dirname, join } from "node:path";
import fc from "fast-check";
import { describe, expect, test, vi } from "vitest";
import { readExperiment } from "../../src/experiment/experiment-file.ts";
import { readPlanFolder } from "../../src/experiment/plan-files.ts";
import { resolveSettings } from "../../src/experiment/resolve.ts";
import { Refusal } from "../../src/formats/errors.ts";
import { TrialId } from "../../src/formats/trial-id.ts";
import { promptsOf } from "../../worker/prompts/prompts.ts";
import { named, userFolder } from "../support/cli.ts";
import { exp, inUserFolder, refusalOf } from "./support.ts";

const here = inUserFolder();
const BASE = "dataset: { source: verified }\nsample: { formal: 5 }\nmodel: { name: m }\n";
const FILES = {
  "task.md": "Fix:\n{{ problem }}\n",
  "note.md": "At most {{words}} words.\n",
  "mine.ts":
    'import type { Strategy } from "swetrial";\nexport default {\n  compact: ({ prompt }) => ({ ask: prompt("note", { words: 9 }) }),\n} satisfies Strategy;\n',
  "tool.py": "import sys\nprint(sys.stdin.read())\n",
};

/** `arms` starts on line 5 of the file. */
function resolve(arms, files = {}) {
  for (const [path, content] of Object.entries({ ...FILES, ...files })) here.folder.write(path, content);
  here.folder.write("experiments/exp.yaml", `${BASE}arms:\n  ${arms}\n`);
  return resolveSettings(readExperiment(named("exp"), []), []);
}

const ALL = `a:
    prompts: { task: task.md, note: note.md }
    tools: { echo: { description: Echoes., script: tool.py } }
    context: { strategy: mine.ts, limit: 8000 }`;

describe("an arm's files", () => {
  test("are in its configuration, and their line ends, byte order marks and last newlines make no difference", () => {
    const [arm] = resolve(ALL).arms;
    expect(arm.config).toMatchObject({
      prompts: { task: "Fix:\n{{ problem }}", note: "At most {{words}} words." },
      tools: { echo: { interpreter: "python3", script: FILES["tool.py"], parameters: { type: "object" } } },
      context: { strategy: "mine.ts", source: FILES["mine.ts"] },
    });
    const saved = Object.entries(FILES).map(([path, text]) => [path, `\ufeff${text.trim().replaceAll("\n", "\r\n")}`]);
    expect(resolve(ALL, Object.fromEntries(saved)).arms).toEqual([arm]);
  });

  test("are found in experiments/ too, and the experiment's own go only to the arms that use them", () => {
    const arms = `a: { tools: { editor: false } }\n  b: { context: { strategy: handoff } }
prompts: { handoff: beside.md }\ntools: { editor: true }`;
    const [a, b] = resolve(arms, { "experiments/beside.md": "Write." }).arms;
    expect(Object.keys(a.config)).toEqual(Object.keys(resolve("a:").arms[0].config));
    expect([b.config.prompts, Object.keys(b.config.tools)]).toEqual([{ handoff: "Write." }, ["editor"]]);
  });

  test("a prompt may have spaces in its placeholders, and plain braces", () => {
    const prompts = { task: String.raw`{{ problem }} \{{ x }} {"a": {"b": 1}}` };
    expect(promptsOf({ prompts })("task", { problem: "{{y}}" })).toBe('{{y}} {{ x }} {"a": {"b": 1}}');
  });

  const system = (path) => `a:\n    prompts: { system: ${path} }`;
  const tool = (keys) => `a:\n    tools: { t: { description: T., script: tool.py, ${keys} } }`;
  const strategy = "a:\n    context: { strategy: mine.ts }";

  test.each([
    [system("gone.md"), {}, ":6: arms.a.prompts.system names gone.md, which is neither"],
    [system("experiments"), {}, "is not a file"],
    [system(".env"), { ".env": "A=1" }, "a dotfile such as .env"],
    [system(".ssh/config"), { ".ssh/config": "Host a" }, "a dotfile such as .ssh"],
    [system("s.md"), { "s.md": " \n" }, "is empty"],
    [system("s.md"), { "s.md": Buffer.from("Hi", "utf16le") }, "not UTF-8"],
    [system("s.md"), { "s.md": "x".repeat(1_000_001) }, "limit of 1 MB"],
    [
      system("s.md"),
      { "s.md": `Hi\nsk-proj-${"a1".repeat(20)}` },
      "what looks like a key with the plan. Take it out of s.md:2",
    ],
    [
      system("s.md"),
      { "s.md": "Hi\n\n{{ task.text }}" },
      "placeholder {{task.text}} at s.md:3. This prompt has {{seconds}}",
    ],
    [ALL, { "task.md": "{problem}" }, "lacks {{problem}}"],
    [ALL, { "note.md": "{{wrds}}" }, "{{wrds}} at note.md:1. mine.ts gives no such value"],
    ["a: { prompts: { sytem: note.md } }", {}, "would never be sent. The nearest is system"],
    ["a: { prompts: { handoff: note.md }, context: { strategy: mask } }", {}, "handoff would never be sent"],
    [strategy, { "mine.ts": "export default {\n  compact( {\n}};" }, "mine.ts:3: Unexpected token"],
    [
      strategy,
      { "mine.ts": '"require(a)";\nimport fs from "node:fs";\nfs.rmSync;' },
      "mine.ts:2: A strategy is one file",
    ],
    ["a: { context: { strategy: mine.py } }", {}, "or a .ts or .js file"],
    ["a: { tools: { bash: false, submit: true } }", {}, "submit is a built-in tool"],
    ["a: { tools: { grep: true } }", {}, "Only editor ships"],
    ["a: { tools: { t: { script: tool.py } } }", {}, "tools.t.description is missing"],
    [tool("parameters: { type: object, required: [pth] }"), {}, "names pth, which is not among its properties"],
    [tool("params: {}"), {}, "tools.t.params is not a known key. The nearest is parameters"],
    [tool("parameters: { path: { type: string } }"), {}, "parameters.type is missing"],
    [
      tool("parameters: { type: object, properties: { path: string } }"),
      {},
      "properties.path must be keys with values",
    ],
    [tool("parameters: { type: object, properties: { n: { type: int } } }"), {}, "n.type must be one of string"],
    [tool("parameters: { type: object, properties: { n: { $ref: 'other.json' } } }"), {}, "is no schema"],
  ])("are refused with the place and the cause: %#", async (arms, files, expected) => {
    expect(await refusalOf(() => resolve(arms, files))).toContain(expected);
  });

  test("may not lead outside the project, by a path or a link, or to a dotfile by a link", async () => {
    using elsewhere = userFolder({ "private.md": "Private." });
    symlinkSync(elsewhere.path, "linked");
    symlinkSync(".env", "harmless.md");
    const beside = `../${elsewhere.path.split("/").at(-1)}`;
    for (const folder of [elsewhere.path, beside, "linked"]) {
      expect(await refusalOf(() => resolve(system(`${folder}/private.md`)))).toContain("leads outside");
    }
    expect(await refusalOf(() => resolve(system("harmless.md"), { ".env": "A=1" }))).toContain("dotfile");
    execFileSync("mkfifo", ["pipe"]);
    expect(await refusalOf(() => resolve(system("pipe")))).toContain("is not a file");
  });

  test("may not hold a key of the environment's, which the refusal does not repeat", async () => {
    vi.stubEnv("ACME_API_KEY", "acme-key-42");
    vi.stubEnv("LOCAL_API_KEY", "anything");
    expect(resolve(system("s.md"), { "s.md": "Try anything." }).arms).toHaveLength(1);
    const inFile = await refusalOf(() => resolve(ALL, { "tool.py": 'key = "acme-key-42"' }));
    const inYaml = await refusalOf(() => resolve("a: { instructions: Use acme-key-42. }"));
    for (const message of [inFile, inYaml]) expect(message).toMatch(/^(?!.*acme-key-42).*the value of ACME_API_KEY/);
    vi.unstubAllEnvs();
  });

  test("a folder is read whole, but for litter, and by the same rules", async () => {
    const read = () => readPlanFolder(readExperiment(named("exp"), []).mention(["arms"], "agent"));
    resolve("a:", { "agent/run.sh": "a\r\n", "agent/lib/b.bin": Buffer.of(0, 13, 10), "agent/__pycache__/c.pyc": "c" });
    expect(read()).toEqual({ "lib/b.bin": { base64: "AA0K" }, "run.sh": { text: "a\n" } });
    symlinkSync(".", "agent/loop");
    expect(await refusalOf(read)).toMatch(/limit of 500|broken link/);
    here.folder.write("agent/.env", "A=1");
    expect(await refusalOf(read)).toContain("dotfile");
  });
});

describe("a matrix", () => {
  const namesOf = (matrix) =>
    resolve(`m: { context: { strategy: mask }, matrix: ${matrix} }`).arms.map(({ name }) => name);

  test("gives an arm for each combination, and a comparison of each with one baseline", () => {
    const { arms, comparisons } = resolve(`h:
    context: { strategy: handoff }
    matrix: { context.limit: [16000, 32000], model.reasoning_effort: [low, high] }
comparisons: [{ arm: h, baseline: h-32k-high, margin: 0.1 }]`);
    const written = resolve(
      "h-16k-high: { context: { strategy: handoff, limit: 16000 }, model: { reasoning_effort: high } }",
    );
    expect(arms.map(({ name }) => name)).toEqual(["h-16k-low", "h-16k-high", "h-32k-low", "h-32k-high"]);
    expect(arms[1]).toEqual(written.arms[0]);
    expect(comparisons).toEqual(
      arms.slice(0, 3).map(({ name }) => ({ arm: name, baseline: "h-32k-high", margin: 0.1 })),
    );
  });

  test.each([
    [
      "{ context.strategy: [none, ./mine.ts], context.output_cap: [2000] }",
      ["m-none-output_cap-2k", "m-mine-output_cap-2k"],
    ],
    [
      "{ model.name: [qwen/qwen3:8b], model.temperature: [0.5, null] }",
      ["m-qwen3-8b-temperature-0.5", "m-qwen3-8b-temperature-unset"],
    ],
    ["{ tools.editor: [false, true] }", ["m-no-editor", "m-editor"]],
    ["{ instructions: { terse: Be brief., careful: Test twice. } }", ["m-terse", "m-careful"]],
  ])("%s has readable names", (matrix, names) => {
    expect(namesOf(matrix)).toEqual(names);
  });

  const hundred = `[${Array.from({ length: 100 }, (_, at) => at + 1)}]`;

  test.each([
    ["context.limt: [1]", ":8: arms.m-limt-1.context.limt is not a known key. The nearest is limit"],
    ["context.limit: [16k]", ":8: arms.m-16k.context.limit must be a plain number"],
    ["context.limit: 16000", ":8: arms.m.matrix.context.limit must be a list"],
    ["context.limit: []", "must be a list"],
    ["context: { limit: [1, 2] }", "Write the key with a dot: context.limit"],
    ["context.limit: [16000, 16000]", "a second arm the name m-16k"],
    ["instructions: [Be brief.]", "Name the values"],
    ["context.strategy: [none]\n      context.limit: [8000, 9000]", "gives m-none-8k and m-none-9k the same settings"],
    ["model: [a]\n      model.name: [b]", "overlaps with"],
    [`limits.steps: ${hundred}\n      context.limit: ${hundred}`, "limit of 100 arms"],
    ["context.limit: [8000]\ncomparisons: [{ arm: m-8k, baseline: m }]", "needs one baseline"],
  ])("is refused with its line and the fix: %#", async (keys, expected) => {
    const arms = `m:\n    context: { strategy: mask }\n    matrix:\n      ${keys}`;
    expect(await refusalOf(() => resolve(arms))).toContain(expected);
  });

  test("of any keys and values gives arms or a refusal, never a crash", () => {
    const keys = ["context", "context.strategy", "context.limit", "tools.editor", "tools.t", "prompts.constructor"];
    const key = fc.constantFrom(...keys, "__proto__.x", "model.name.x", "matrix", "on_overflow", "", "limits.steps");
    const value = fc.oneof(fc.jsonValue({ maxDepth: 2 }), fc.constantFrom("mask", "mine.ts", "task.md", 8000, true));
    const property = fc.property(
      fc.dictionary(key, fc.oneof(fc.array(value, { maxLength: 2 }), value), { maxKeys: 2 }),
      (matrix) => {
        try {
          namesOf(JSON.stringify(matrix));
        } catch (error) {
          expect(error).toBeInstanceOf(Refusal);
        }
      },
    );
    fc.assert(property, { seed: 1, numRuns: 200 });
    expect({}.x).toBeUndefined();
  });
});

test.each([
  ["a: { model: { thinking: true } }", "Set model.reasoning_effort"],
  ["a: { model: { max_tokens: 9 } }", "model.max_output_tokens"],
  ["a: { model: { colour: red } }", "The keys here are provider, name"],
  ["a: { model: { nmae: m } }", "The nearest is name"],
  ["a: { model: { effort: low } }", "The nearest is reasoning_effort"],
  ["a:\ncontext: { strategy: mask }", "It belongs in an arm"],
])("an unknown key gets true advice, and no far-fetched guess: %s", async (arms, expected) => {
  expect(await refusalOf(() => resolve(arms))).toContain(expected);
});

function linkToOwnFile(path) {
  here.folder.write("own.txt", "Precious");
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(join(here.folder.path, "own.txt"), path);
}

test.each(["preregistration/exp/plan.md", "results/exp/formal/full/0/task/1/journal.jsonl"])(
  "a link in someone else's record is refused, and not written through: %s",
  async (path) => {
    linkToOwnFile(path);
    expect(await refusalOf(exp.register)).toContain(`${path} is a link`);
    expect(here.folder.read("own.txt")).toBe("Precious");
  },
);

test("a link in the lock's place is not written through", async () => {
  linkToOwnFile(".swetrial-exp.holder");
  await exp.register();
  expect(here.folder.read("own.txt")).toBe("Precious");
});

test("a stored trial cannot name a place outside its folder", () => {
  const trial = { split: "formal", arm: "full", config: "0", task: "a..b", repeat: 1 };
  const isRead = (changes) => TrialId.safeParse({ ...trial, ...changes }).success;
  expect([{}, { arm: ".." }, { config: "../.." }, { task: "a/../../b" }].map(isRead)).toEqual([
    true,
    false,
    false,
    false,
  ]);
});
