import { existsSync, mkdirSync, realpathSync, statSync, writeFileSync } from "node:fs";
import { dirname, relative, resolve, sep } from "node:path";
import { Refusal } from "../formats/errors.ts";

/** Keeps a slip of `--out` off the record, the experiment file and the `input` that was read. */
export function refuseToOverwrite(out: string, input?: string): void {
  const [folder = "", , ...below] = relative(".", resolve(out)).split(sep);
  const inRecord = ["results", "preregistration"].includes(folder) && below.length > 0;
  const isRecord = inRecord && (below.length > 1 || /\.jsonl$|^(plan\.md|sample\.json)$/.test(below[0] ?? ""));
  const isPlan = folder === "experiments" && /\.ya?ml$/.test(out);
  const isInput =
    input !== undefined && [out, input].every((path) => existsSync(path)) && realpathSync(out) === realpathSync(input);
  if (isRecord || isPlan || isInput) throw new Refusal(`Writing to ${out} could destroy data. Choose another --out.`);
}

export function writeOutput(text: string, out: string | undefined): void {
  if (out === undefined) {
    // A reader such as `head` may leave early.
    process.stdout.on("error", (error: NodeJS.ErrnoException) => process.exit(error.code === "EPIPE" ? undefined : 1));
    process.stdout.write(text);
    return;
  }
  if (statSync(out, { throwIfNoEntry: false })?.isDirectory())
    throw new Refusal(`${out} is a folder. Give --out a file.`);
  mkdirSync(dirname(out), { recursive: true });
  writeFileSync(out, text);
  console.error(`Wrote ${out}`);
}
