// Fails on an import that runs against the order of the folders. docs/architecture.md says what each folder holds.
import { readdirSync, readFileSync } from "node:fs";
import { posix } from "node:path";
import { fileURLToPath } from "node:url";

/**
 * The parts of each folder, from the lowest up. A part may import only from itself and from earlier parts.
 * "." stands for the folder's own files. Parts that are joined by "|" may not import from each other.
 */
const ORDER = {
  src: `formats text queue tasks readers experiment ledger results analysis looks imports verify controller
        report exports viewer demo api cli .`,
  "src/report": "sources . formats",
  worker: "docker prompts sandbox images grader trial model agents jobs .",
  "worker/agents": "builtin|outside .",
};
const WORKER_MAY_IMPORT = /^src\/(formats|queue)\//;
const MAY_IMPORT_WORKER = /^src\/(viewer\/|demo\/|api\/|cli\/|index\.ts$)/;

const RELATIVE_IMPORT = /\b(?:from |import\(|import )"(\.\.?\/[^"]+)"/g;

/** Why `file` may not import `target`, or undefined if it may. */
function objection(file, target) {
  if (file.startsWith("worker/") && !target.startsWith("worker/")) {
    return WORKER_MAY_IMPORT.test(target) ? undefined : "a worker takes only formats/ and queue/ from src/";
  }
  if (file.startsWith("src/") && !target.startsWith("src/")) {
    return target.startsWith("worker/") && MAY_IMPORT_WORKER.test(file) ? undefined : "that is outside src/";
  }
  for (const [folder, order] of Object.entries(ORDER)) {
    const [from, to] = [partOf(folder, file), partOf(folder, target)];
    if (!from || !to || from === to) continue;
    const rank = (part) => order.split(/\s+/).findIndex((parts) => parts.split("|").includes(part));
    const unlisted = [from, to].find((part) => rank(part) < 0);
    if (unlisted) return `${folder}/${unlisted} needs a place in scripts/check-imports.mjs`;
    if (rank(to) >= rank(from)) return `in ${folder}, "${to}" does not come before "${from}"`;
  }
  return undefined;
}

/** The part of `folder` that `path` lies in, or undefined if it lies elsewhere. */
function partOf(folder, path) {
  if (!path.startsWith(`${folder}/`)) return undefined;
  const [first, ...below] = path.slice(folder.length + 1).split("/");
  return below.length > 0 ? first : ".";
}

process.chdir(fileURLToPath(new URL("..", import.meta.url)));
const files = ["src", "worker"].flatMap((top) => readdirSync(top, { recursive: true }).map((file) => `${top}/${file}`));
for (const file of files.filter((one) => /\.tsx?$/.test(one))) {
  for (const [, specifier] of readFileSync(file, "utf8").matchAll(RELATIVE_IMPORT)) {
    const target = posix.join(posix.dirname(file), specifier);
    const reason = objection(file, target);
    if (!reason) continue;
    console.error(`${file} may not import ${target}: ${reason}.`);
    process.exitCode = 1;
  }
}
