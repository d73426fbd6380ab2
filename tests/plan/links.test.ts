import { mkdirSync, symlinkSync } from "node:fs";
import { dirname, resolve } from "node:path";
import { expect, test } from "vitest";
import { IndexEntry } from "../../src/formats/index-entry.ts";
import { exp, inUserFolder, refusalOf } from "./support.ts";

const here = inUserFolder();

function linkToOwnFile(path) {
  here.folder.write("own.txt", "Precious");
  mkdirSync(dirname(path), { recursive: true });
  symlinkSync(resolve("own.txt"), path);
}

test.each(["preregistration/exp/plan.md", "results/exp/formal/full/0/task/1/journal.jsonl"])(
  "a link in someone else's record is refused, and not written through: %s",
  async (path) => {
    linkToOwnFile(path);
    expect(await refusalOf(exp.register)).toContain(`${path} is a link`);
    expect(here.folder.read("own.txt")).toBe("Precious");
  },
);

test("a link in the lock's place is not written through", async () => {
  linkToOwnFile(".swetrial-exp.holder");
  await exp.register();
  expect(here.folder.read("own.txt")).toBe("Precious");
});

test("a stored trial cannot name a place outside its folder", () => {
  const trial = { split: "formal", arm: "full", config: "0", task: "a..b", repeat: 1 };
  const isRead = (changes) => IndexEntry.shape.trial.safeParse({ ...trial, ...changes }).success;
  expect([{}, { arm: ".." }, { config: "../.." }, { task: "a/../../b" }].map(isRead)).toEqual([
    true,
    false,
    false,
    false,
  ]);
});
