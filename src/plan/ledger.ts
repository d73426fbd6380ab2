import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { Refusal } from "../protocol/errors.ts";
import { hashText } from "../protocol/hash.ts";
import { appendToChain, readChain } from "./chain.ts";
import { renderDocument } from "./document.ts";
import { type Entry, LedgerEntry, latest } from "./entry.ts";
import { damaged, mendLastLine } from "./jsonl.ts";
import { checkName } from "./names.ts";

export { isFrozen, LedgerEntry, latest } from "./entry.ts";

export const PREREGISTRATION = "preregistration";
const HEAD_LINE = /(?<=\n)Ledger head: `([0-9a-f]{64})`\s*$/;

export function planFile(name: string, file: "ledger.jsonl" | "sample.json" | "plan.md"): string {
  return join(PREREGISTRATION, checkName(name), file);
}

/** Checks the chain. Empty where the experiment is not registered. */
export function readEntries(name: string): LedgerEntry[] {
  // plan.md is written after the ledger, so it is read before it.
  const { head } = readDocument(name);
  const file = planFile(name, "ledger.jsonl");
  const ledger = readChain(file, LedgerEntry);
  if (ledger[0] && !(ledger[0].kind === "register" && ledger[0].draw)) throw damaged(`${file}:1`, "registers nothing");
  if (head && !ledger.some(({ hash }) => hash === head)) {
    const place = `${file}:${ledger.length + 1}`;
    throw damaged(place, `is missing or was replaced: no entry has the head that plan.md gives (${head.slice(0, 12)})`);
  }
  return ledger;
}

/** Checks the chain, and gives at least one entry. */
export function readLedger(name: string): LedgerEntry[] {
  const ledger = readEntries(name);
  if (ledger.length > 0) return ledger;
  throw new Refusal(`${name} is not registered in this folder. Register it with: swetrial register ${name}`);
}

/** plan.md, split into its text and the head that its last line gives. */
export function readDocument(name: string): { body: string; head: string | undefined } {
  const file = planFile(name, "plan.md");
  const text = existsSync(file) ? readFileSync(file, "utf8") : "";
  return { body: text.replace(HEAD_LINE, ""), head: HEAD_LINE.exec(text)?.[1] };
}

export type NewEntry = Omit<Entry, "version" | "time" | "author" | "commit">;

/** Gives the longer ledger. The caller holds the experiment's lock. */
export function appendEntry(name: string, ledger: readonly LedgerEntry[], fields: NewEntry): LedgerEntry[] {
  const entry = {
    version: 1 as const,
    time: new Date().toISOString(),
    author: git("config", "user.name") ?? process.env.USER ?? process.env.LOGNAME ?? "unknown",
    commit: git("rev-parse", "--verify", "--quiet", "HEAD"),
    ...fields,
  };
  const body = renderDocument([...ledger, entry]);
  const file = planFile(name, "ledger.jsonl");
  mendLastLine(file);
  const longer = [...ledger, appendToChain(file, ledger.at(-1), { ...entry, document: hashText(body) })];
  writeCopies(name, longer, body);
  return longer;
}

/** Writes the two files that follow from the ledger. */
export function writeCopies(name: string, ledger: readonly LedgerEntry[], body = renderDocument(ledger)): void {
  const { plan, hash } = latest(ledger);
  writeFileAtomic.sync(planFile(name, "sample.json"), `${JSON.stringify({ version: 1, ...plan.sample }, null, 2)}\n`);
  writeFileAtomic.sync(planFile(name, "plan.md"), `${body}Ledger head: \`${hash}\`\n`);
}

function git(...args: string[]): string | null {
  const { status, stdout } = spawnSync("git", args, { encoding: "utf8" });
  return (status === 0 && stdout.trim()) || null;
}
