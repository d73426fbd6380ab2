import { execFile } from "node:child_process";
import { mkdirSync, mkdtempSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { promisify } from "node:util";
import { packagePath } from "../src/formats/installation.ts";

export interface Place {
  cwd?: string;
  env?: NodeJS.ProcessEnv;
}

/** Runs a program to its end and gives its output. A failure throws, with what it printed. */
export async function run(program: string, args: string[], { cwd, env }: Place = {}): Promise<string> {
  const options = { cwd, env: { ...process.env, ...env }, maxBuffer: 2 ** 30 };
  try {
    return (await promisify(execFile)(program, args, options)).stdout;
  } catch (error) {
    const { message, stdout } = error as Error & { stdout: string };
    throw new Error(`${message.slice(0, 300)}\n${stdout.slice(-2000)}\n${message.slice(300).slice(-2000)}`);
  }
}

/** Where benchmarks keep what they build and measure. */
export function outPath(...parts: string[]): string {
  mkdirSync(packagePath("bench/out"), { recursive: true });
  return packagePath("bench/out", ...parts);
}

/** A new folder that stays afterwards, so that a result can be looked into. */
export function workFolder(name: string): string {
  mkdirSync(outPath("work"), { recursive: true });
  return mkdtempSync(join(outPath("work"), `${name}-`));
}

export function writeJsonl(file: string, rows: readonly unknown[]): void {
  writeFileSync(file, rows.map((row) => `${JSON.stringify(row)}\n`).join(""));
}
