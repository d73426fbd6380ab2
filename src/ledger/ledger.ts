// This folder keeps an experiment's history in preregistration/NAME: a hash-chained ledger in which each entry holds the
// whole plan. This file reads and appends entries. draft.ts makes a plan from the experiment file, plan-changes.ts and
// run-entries.ts decide what may be recorded, and plan-to-run.ts which plan may run.

import { spawnSync } from "node:child_process";
import { existsSync, readFileSync } from "node:fs";
import { join, resolve } from "node:path";
import writeFileAtomic from "write-file-atomic";
import { appendToChain, readChain } from "../formats/chain.ts";
import { writingTo } from "../formats/disk-errors.ts";
import { Refusal } from "../formats/errors.ts";
import type { Experiment } from "../formats/experiment.ts";
import { hashText } from "../formats/hash.ts";
import { damaged, mendLastLine } from "../formats/jsonl.ts";
import { keepInGit } from "../formats/keep-in-git.ts";
import { type Entry, LedgerEntry, latest } from "../formats/ledger-entry.ts";
import { FORMAT_VERSION } from "../formats/version.ts";
import { renderDocument } from "./plan-document.ts";

const HEAD_LINE = /(?<=\n)Ledger head: `([0-9a-f]{64})`\s*$/;

export function planFile(experiment: Experiment, file: "ledger.jsonl" | "sample.json" | "plan.md"): string {
  return join(experiment.ledgerFolder, file);
}

/** Checks the chain. Empty where the experiment is not registered. */
export function readEntries(experiment: Experiment): LedgerEntry[] {
  // A running command writes the ledger and then plan.md. Reading them in the other order never finds plan.md ahead.
  const { head } = readDocument(experiment);
  const file = planFile(experiment, "ledger.jsonl");
  const ledger = readChain(file, LedgerEntry);
  if (ledger[0] && !(ledger[0].kind === "register" && ledger[0].draw)) throw damaged(`${file}:1`, "registers nothing");
  if (head && !ledger.some(({ hash }) => hash === head)) {
    const place = `${file}:${ledger.length + 1}`;
    throw damaged(place, `is missing or was replaced: no entry has the head that plan.md gives (${head.slice(0, 12)})`);
  }
  return ledger;
}

/** Checks the chain, and gives at least one entry. */
export function readLedger(experiment: Experiment): LedgerEntry[] {
  const ledger = readEntries(experiment);
  if (ledger.length > 0) return ledger;
  throw new Refusal(
    `${experiment} is not registered in this folder. Register it with: swetrial register ${experiment}`,
  );
}

/** plan.md, split into its text and the head that its last line gives. */
export function readDocument(experiment: Experiment): { body: string; head: string | undefined } {
  const file = planFile(experiment, "plan.md");
  const text = existsSync(file) ? readFileSync(file, "utf8") : "";
  return { body: text.replace(HEAD_LINE, ""), head: HEAD_LINE.exec(text)?.[1] };
}

type NewEntry = Omit<Entry, "version" | "time" | "author" | "commit">;

/** Gives the longer ledger. The caller holds the experiment's lock. */
export function appendEntry(experiment: Experiment, ledger: readonly LedgerEntry[], fields: NewEntry): LedgerEntry[] {
  const entry = {
    version: FORMAT_VERSION,
    time: new Date().toISOString(),
    author: authorIn(experiment),
    commit: git(experiment, "rev-parse", "--verify", "--quiet", "HEAD"),
    ...fields,
  };
  const body = renderDocument([...ledger, entry]);
  const file = planFile(experiment, "ledger.jsonl");
  return writingTo(file, () => {
    keepInGit(experiment.ledgerFolder);
    mendLastLine(file);
    const longer = [...ledger, appendToChain(file, ledger.at(-1), { ...entry, document: hashText(body) })];
    writeCopies(experiment, longer, body);
    return longer;
  });
}

/** Writes the two files that follow from the ledger. */
export function writeCopies(
  experiment: Experiment,
  ledger: readonly LedgerEntry[],
  body = renderDocument(ledger),
): void {
  const { plan, hash } = latest(ledger);
  writeFileAtomic.sync(
    planFile(experiment, "sample.json"),
    `${JSON.stringify({ version: 1, ...plan.sample }, null, 2)}\n`,
  );
  writeFileAtomic.sync(planFile(experiment, "plan.md"), `${body}Ledger head: \`${hash}\`\n`);
}

/** By the project's folder, so that a run does not start git again for each entry. */
const authors = new Map<string, string>();

function authorIn(experiment: Experiment): string {
  const root = resolve(experiment.root);
  const { USER, LOGNAME } = process.env;
  const author = authors.get(root) ?? git(experiment, "config", "user.name") ?? USER ?? LOGNAME ?? "unknown";
  authors.set(root, author);
  return author;
}

function git({ root }: Experiment, ...args: string[]): string | null {
  const { status, stdout } = spawnSync("git", args, { cwd: root, encoding: "utf8" });
  return (status === 0 && stdout.trim()) || null;
}
