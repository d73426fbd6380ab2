import { expect, test } from "vitest";
import { folderOf, followRenames } from "../../src/ledger/renames.ts";

// Here an arm is the list of its runs: the first, and that of any rerun.
test.each([
  ["a swap", { a: ["1"], b: ["2"] }, { a: ["2"], b: ["1"] }, { a: "b", b: "a" }],
  ["a replicate", { a: ["1"] }, { twin: ["1"], a: ["1"] }, { twin: "twin", a: "a" }],
  ["a new arm like another's rerun", { a: ["1", "2"] }, { big: ["2"], a: ["1", "2"] }, { big: "big", a: "a" }],
  ["twins, one with reruns", { b: ["1", "2"], a: ["1"] }, { y: ["1"], z: ["1", "2"] }, { y: "a", z: "b" }],
])("%s: each arm gets its own trials", (_, before, after, folders) => {
  const earlier = Object.entries(before).map(([name, runs]) => ({ name, folder: name, runs }));
  expect(foldersOf(after, earlier)).toEqual(folders);
});

test("a renamed arm keeps its folder when its settings change", () => {
  expect(foldersOf({ whole: ["2"] }, [{ name: "whole", folder: "full", runs: ["1"] }])).toEqual({ whole: "full" });
});

function foldersOf(runsByArm, earlier) {
  const arms = Object.entries(runsByArm).map(([name, [context, rerun]]) => ({
    name,
    config: { context },
    on_overflow: rerun,
  }));
  const followed = followRenames(arms, earlier, ({ context }) => context);
  return Object.fromEntries(followed.map((arm) => [arm.name, folderOf(arm)]));
}
