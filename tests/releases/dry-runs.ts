import { execFile } from "node:child_process";
import { join } from "node:path";
import { promisify } from "node:util";

const SCRIPT = `
const { dryRun } = await import(process.argv[1]);
const armsOf = ({ pending }) => pending.map(({ arm, gradingOnly }) => (gradingOnly ? "grade " + arm : arm)).sort();
const toRun = (split) => dryRun("x", { split }).then(armsOf, (error) => error.message);
console.log(JSON.stringify({ tuning: await toRun("tuning"), formal: await toRun("formal") }));`;

/** By split, the arm of each trial that another installation would run, or its refusal. One process answers both. */
export async function dryRuns(installation, folder) {
  const args = ["--input-type=module", "-e", SCRIPT, join(installation.path, "dist/src/api/run.js")];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd: folder.path, env: folder.env });
  return JSON.parse(stdout);
}
