import { mkdirSync, readdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { endingEvents, writtenRun } from "../../rig/written-run.ts";
import { toAtif } from "../../src/exports/atif.ts";
import { Refusal } from "../../src/formats/errors.ts";
import { sha256 } from "../../src/formats/hash.ts";
import { hashTextFile, readLines } from "../../src/formats/jsonl.ts";
import { readJournal, trialFile } from "../../src/results/folders.ts";
import { ResultStore } from "../../src/results/result-store.ts";
import { readStory, readTrialConfig } from "../../src/viewer/trial/stories.ts";
import { named } from "../support/cli.ts";
import { exp, inUserFolder } from "./support.ts";
import { storeSplit } from "./trials.ts";

const here = inUserFolder();
const SEEDED = { seed: 1, numRuns: 200 };

async function storedJournal() {
  here.edit({ sample: { formal: 1, tuning: 1 }, arms: { full: {} } });
  await exp.register();
  const [{ id }] = await storeSplit("tuning", () => ({ lie: { start: { task: "caf\u00e9\u2028\u{1f600}\r\n" } } }));
  const file = trialFile(named("exp"), id, "journal.jsonl");
  return { id, file, text: here.folder.read(file), events: readJournal(named("exp"), id) };
}

test("a journal cut at any byte gives its whole events, and takes the rest again", async () => {
  const { id, file, text, events } = await storedJournal();
  const [bytes, lines, store] = [Buffer.from(text), text.trimEnd().split("\n"), new ResultStore(named("exp"))];
  const property = fc.property(fc.nat(bytes.length), (length) => {
    here.folder.write(file, bytes.subarray(0, length));
    const whole = bytes.subarray(0, length + 1).filter((byte) => byte === 10).length;
    expect(readJournal(named("exp"), id)).toEqual(events.slice(0, whole));
    store.openJournal(id);
    store.appendJournal(id, lines.slice(whole));
    expect(here.folder.read(file)).toBe(text);
  });
  fc.assert(property, SEEDED);
});

test("a damaged journal is read, or refused with its line", async () => {
  const { id, file, text } = await storedJournal();
  const lines = text.trimEnd().split("\n");
  const config = readTrialConfig(named("exp"), id);
  const insert = fc.oneof(fc.constantFrom("\n", '"', "}", "null", "-", "9", "\0", "\\"), fc.json({ maxDepth: 2 }));
  const spliced = fc
    .tuple(fc.nat(text.length), fc.nat(30), insert)
    .map(([at, cut, piece]) => text.slice(0, at) + piece + text.slice(at + cut));
  const reordered = fc.array(fc.constantFrom(...lines)).map((some) => some.join("\n"));
  const property = fc.asyncProperty(fc.oneof(spliced, reordered), async (damaged) => {
    here.folder.write(file, damaged);
    try {
      toAtif(readJournal(named("exp"), id), config);
      await readStory(named("exp"), { id }, new Map());
    } catch (error) {
      expect(error).toBeInstanceOf(Refusal);
      expect(error.message).toMatch(/journal\.jsonl:\d+ /);
    }
  });
  await fc.assert(property, SEEDED);
});

test("a file gives the same lines and the same hash, wherever the pieces in which it is read end", () => {
  const PIECE = 256 * 1024;
  const bytes = fc.array(fc.constantFrom(10, 13, 13, 32, 0xc3, 0xa9, 0xf0, 0x9f), { maxLength: 12 });
  const property = fc.property(bytes, fc.nat(12), (tail, before) => {
    const content = Buffer.concat([Buffer.alloc(PIECE - before, "x"), Buffer.from(tail)]);
    here.folder.write("file", content);
    expect(hashTextFile("file")).toBe(
      sha256(Buffer.from(content.toString("latin1").replace(/\r+\n/g, "\n"), "latin1")),
    );
    const values = ["x".repeat(PIECE - before), Buffer.from(tail).toString(), "\u{1f600}"];
    here.folder.write("file", values.map((value) => JSON.stringify(value)).join("\r\n"));
    expect(readLines("file")).toEqual(values);
  });
  fc.assert(property, { ...SEEDED, numRuns: 60 });
});

test("a file that a killed run had half written is gone once its trial is finished", async () => {
  const written = await writtenRun(".", 1, { arms: { full: {} } });
  const [trial] = written.pending();
  written.begin(trial);
  const grading = trialFile(named("x"), trial.id, "grading");
  mkdirSync(grading);
  writeFileSync(join(grading, "report.json.part"), '{"acme');

  written.finish(trial.id, endingEvents(trial.id.task, { outcome: "resolved" }));
  expect(readdirSync(grading).sort()).toEqual(["report.json", "test_output.txt"]);
});
