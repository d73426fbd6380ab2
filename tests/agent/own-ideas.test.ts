import { spawnSync } from "node:child_process";
import { readFileSync, renameSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test } from "vitest";
import { packagePath } from "../../src/formats/installation.ts";
import { userFolder } from "../support/cli.ts";
import { experiment, RUN } from "../support/experiment.ts";

const call = (name, input) => ({ name, arguments: input });
const AWKWARD = 'it\'s "$(touch injected)" `x` \\n \\c %s é\n\n';

test("prompts, tools and a strategy of one's own run, stop at a fault, are amended with a diff and verified", async () => {
  const requests = [];
  const first = [
    call("probe", { text: AWKWARD, absent: null }),
    call("editor", { command: "create", path: "notes/a.txt", text: "one\ntwo\n" }),
    call("editor", { command: "replace", path: "notes/a.txt", old: "two", new: AWKWARD }),
  ];
  const meddle = (request, reply) => {
    requests.push(request);
    if (requests.length === 1) return { tool_calls: [call("probe", { text: 5 })] };
    return reply.text === "scripted_step_1" ? { ...reply, tool_calls: first } : reply;
  };
  await using x = await experiment({ meddle });
  const strategy = (body) =>
    `export default {\n  show({ action, text }: { action: number; text: string }) {\n    ${body}\n  },\n};\n`;
  x.write("prompts/system.md", "You have {{seconds}} seconds.\r\n");
  x.write("tools/probe.sh", 'cat; cat "$SWETRIAL_ARGUMENTS/text"; pwd; exit 3\r\n');
  x.write("strategies/mine.ts", strategy('if (action > 3) throw new Error("Oops"); return text;'));
  const parameters = { type: "object", properties: { text: { type: "string" }, absent: { type: "string" } } };
  const arms = (path) => ({
    mine: {
      prompts: { system: "prompts/system.md" },
      tools: { probe: { description: "Echoes.", parameters, script: "tools/probe.sh" }, editor: true },
      context: { strategy: path, limit: 16_000 },
    },
  });
  x.edit({ arms: arms("strategies/mine.ts") });

  const stopped = await x.run(...RUN);
  expect([stopped.code, x.results()]).toEqual([1, []]);
  expect(stopped.stderr).toContain("strategies/mine.ts:3: The strategy failed in show: Error: Oops");
  expect([requests[0].messages[0].text, requests[0].tools]).toEqual([
    "You have 60 seconds.",
    ["bash", "submit", "editor", "probe"],
  ]);
  expect(requests[1].messages.at(-1).text).toContain("the arguments of probe must be JSON that matches");
  expect(requests[2].messages.at(-3).text).toBe(
    `${JSON.stringify({ text: AWKWARD })}\n${AWKWARD}/testbed\n[exit code 3]`,
  );

  x.write("strategies/mine.ts", strategy("return text;"));
  await x.ok(...RUN);
  expect(x.results()).toMatchObject([{ outcome: "resolved" }]);
  const { patch } = x.events("exit").at(-1);
  expect(patch).toContain(`+one\n+${AWKWARD.trimEnd()}\n`);
  expect(patch).not.toContain("b/injected");

  const paid = requests.length;
  renameSync(join(x.path, "strategies/mine.ts"), join(x.path, "strategies/moved.ts"));
  x.edit({ arms: arms("strategies/moved.ts") });
  await x.ok(...RUN);
  expect(requests).toHaveLength(paid);

  await x.ok("freeze", "x", "--without-controls");
  // No command that only reads may run this.
  x.write("strategies/moved.ts", `for (;;);\n${strategy("return text;")}`);
  expect((await x.run("run", "x", "--split", "formal")).stderr).toContain("no longer the frozen plan");
  expect(await x.ok("amend", "x", "--reason", "A test")).toMatch(/^\s*\+for \(;;\);$/m);
  await x.ok("report", "x", "--split", "tuning");
  await x.ok("verify", "x");
  const config = join(x.filesNamed("result.json")[0], "../../../config.json");
  x.write(config.slice(x.path.length), readFileSync(config, "utf8").replace("You have", "You had"));
  const edited = await x.run("verify", "x");
  expect([edited.code, edited.stdout + edited.stderr]).toEqual([2, expect.stringContaining("config.json")]);
}, 180_000);

describe("the editor", () => {
  /** Runs it on a file `f`, and gives what it printed and what `f` then holds. */
  function edit(content, input) {
    const given = Object.entries({ path: "f", ...input }).map(([name, value]) => [`arguments/${name}`, String(value)]);
    using folder = userFolder({ f: Buffer.from(content, "latin1"), ...Object.fromEntries(given) });
    const options = {
      cwd: folder.path,
      env: { PATH: process.env.PATH, SWETRIAL_ARGUMENTS: "arguments" },
      encoding: "utf8",
    };
    const { stdout, stderr, status } = spawnSync("bash", [packagePath("worker/tools/editor.sh")], options);
    return { output: stdout + stderr, status, content: readFileSync(join(folder.path, "f"), "latin1") };
  }
  const LONG = "x = 1\n".repeat(200_000);

  test.each([
    ["a\nb\nc\n\n\n", "b", "B\nB", "a\nB\nB\nc\n\n\n"],
    ["a * [b]\\1 ?", "* [b]\\1", "& $x \\n", "a & $x \\n ?"],
    ["a\r\nb\r\nc\r\n", "a\nb", "x\ny\nz", "x\r\ny\r\nz\r\nc\r\n"],
    ["caf\xe9 a\n", " a\n", "", "caf\xe9"],
    ["a", "a", "", ""],
    [`${LONG}y\n${LONG}`, "y", "z", `${LONG}z\n${LONG}`],
  ])("replaces one string and leaves every other byte: %#", (before, old, replacement, after) => {
    const { status, content } = edit(before, { command: "replace", old, new: replacement });
    expect([status, content === after]).toEqual([0, true]);
  });

  test.each([
    ["aaa", { command: "replace", old: "aa", new: "" }, "more than once"],
    ["a", { command: "replace", old: "?", new: "" }, "does not occur"],
    ["a", { command: "replace", old: "", new: "b" }, "old is empty"],
    ["a", { command: "replace", old: "a" }, "needs the argument new"],
    ["a\0b", { command: "replace", old: "a", new: "c" }, "not a text file"],
    ["a", { command: "view", path: "g" }, "no file g"],
    ["a\n", { command: "view", from_line: 2 }, "only 1 lines"],
  ])("says why it changes nothing: %#", (content, input, reason) => {
    expect(edit(content, input)).toEqual({ output: expect.stringContaining(reason), status: 1, content });
  });

  test("shows numbered lines, and says where they are in the file", () => {
    expect(edit("a\nb\nc\nd", { command: "view", from_line: 2, lines: 2 }).output).toBe(
      "2\tb\n3\tc\n[lines 2-3 of 4]\n",
    );
  });
});
