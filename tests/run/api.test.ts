import { execFile } from "node:child_process";
import { mkdirSync, symlinkSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { expect, test } from "vitest";
import { packagePath } from "../../src/formats/installation.ts";
import { userFolder } from "../support/cli.ts";
import { experiment, holdAt } from "../support/experiment.ts";

const PROGRAM = `
import { freeze, Refusal, renderReport, report, run, type RunEvent, verify } from "swetrial";

const root = process.argv[2];
const refused = await run("x", { root, split: "formal" }).catch((error) => error instanceof Refusal);
await freeze("x", { root, withoutControls: true });

const stop = new AbortController();
const commands: string[] = [];
function onEvent(event: RunEvent) {
  if (event.type !== "journal" || event.event.type !== "action") return;
  commands.push(event.event.command ?? "");
  stop.abort();
}
const stopped = await run("x", { root, split: "formal", signal: stop.signal, onEvent }).catch(String);
const { results } = await run("x", { root, split: "formal" });
const made = await report("x", { root });
const rate: number | null = made.arms[0].rate;
// @ts-expect-error A split has one of two names.
const wrong = () => run("x", { split: "all" });
const csv = await renderReport(made, "csv");
const { problems } = await verify("x", { root });
console.log(JSON.stringify({ refused, commands, stopped, trials: results.length, rate, csv, problems }));
`;

test("a typed program in another folder runs an experiment, stops it and resumes it, and nothing is printed", async () => {
  await using x = await experiment({ meddle: holdAt(2).meddle });
  using program = userFolder({ "package.json": { type: "module" }, "main.ts": PROGRAM });
  mkdirSync(join(program.path, "node_modules"));
  symlinkSync(packagePath(), join(program.path, "node_modules/swetrial"));
  symlinkSync(packagePath("node_modules/@types"), join(program.path, "node_modules/@types"));
  const exec = (file, ...args) => promisify(execFile)(file, args, { cwd: program.path, env: x.env });

  const options = "--strict --module nodenext --target es2023 --types node --skipLibCheck".split(" ");
  await exec(packagePath("node_modules/.bin/tsc"), ...options, "main.ts").catch(({ stdout }) => expect.fail(stdout));
  const { stdout, stderr } = await exec(process.execPath, "main.js", x.path);

  expect(stderr).toBe("");
  expect(JSON.parse(stdout)).toEqual({
    refused: true,
    commands: ["ls"],
    stopped: expect.stringContaining("1 of 1 trials are missing"),
    trials: 1,
    rate: 1,
    csv: expect.stringContaining("full,demo__numbers-6"),
    problems: [],
  });
});
