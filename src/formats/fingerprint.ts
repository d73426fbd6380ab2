import { readdirSync, readFileSync } from "node:fs";
import { z } from "zod";
import { hashText, hashValue } from "./hash.ts";
import { HARNESS_VERSION, packagePath, VERSION } from "./installation.ts";

export const Fingerprint = z.object({
  release: z.string(),
  harness: z.string(),
  prompts: z.string(),
  /** Covers all that a worker runs, its prompts included. */
  code: z.string(),
});
export type Fingerprint = z.infer<typeof Fingerprint>;

/** Identifies this installation by content, so that one release has one fingerprint wherever it is installed. */
export function fingerprint(): Fingerprint {
  const prompts = hashFiles("worker", /\.md$/);
  const programs = [hashFiles("dist/worker", /\.js$/), hashFiles("dist/src/formats", /\.js$/)];
  const code = hashValue([prompts, programs, hashFiles("worker", /\.(py|sh)$/)]);
  return { release: VERSION, harness: HARNESS_VERSION, prompts: prompts.slice(0, 16), code: code.slice(0, 16) };
}

function hashFiles(folder: string, pattern: RegExp): string {
  const names = readdirSync(packagePath(folder), { recursive: true, encoding: "utf8" });
  const files = names.filter((name) => pattern.test(name)).sort();
  return hashValue(files.map((name) => [name, hashText(readFileSync(packagePath(folder, name), "utf8"))]));
}
