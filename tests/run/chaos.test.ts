import { expect, test } from "vitest";
import { chaos } from "../../rig/chaos.ts";

test("a fleet that meets every kind of fault ends as an undisturbed one does", { timeout: 400_000 }, async () => {
  expect(await chaos({ seed: 1, tasks: 3, faults: 8 })).toMatchObject({ problems: [], trials: 9, resolved: 6 });
});
