import { mkdirSync, symlinkSync } from "node:fs";
import { basename, join } from "node:path";
import { afterAll, describe, expect, test } from "vitest";
import { until } from "../../rig/until.ts";
import { ensureDemoImage } from "../../src/demo/image.ts";
import { demoTasks } from "../../src/demo/tasks.ts";
import { ensureHarness } from "../../worker/grader/harness.ts";
import { followAdvice } from "../run/advice.ts";
import { experiment, RUN } from "../support/experiment.ts";
import { baseOf, hasRegistry, LAYER_BYTES, startRegistry, UNLESS_SKIPPED, withLayer } from "./registry.ts";

const SHARED_LAYERS = 4;

describe.skipIf(!hasRegistry)(`a first run${UNLESS_SKIPPED}`, async () => {
  const image = await ensureDemoImage();
  const ids = demoTasks(image).map((task) => task.instance_id);
  const [registry, demo] = hasRegistry ? await Promise.all([startRegistry(), baseOf(image)]) : [];
  afterAll(() => registry[Symbol.asyncDispose]());

  /** An experiment whose first tasks each have an image of their own behind `door`, on a disk that holds `room`. */
  async function experimentBehind(door, { images, absent = [], room, ...settings }) {
    const x = await experiment({ commands: [], ...settings });
    const base = await withLayer(demo, SHARED_LAYERS * LAYER_BYTES);
    const published = await Promise.all(Array.from({ length: images }, () => registry.publish({ base })));
    const paths = [...published.map(({ path }) => path), ...absent];
    const named = (row, at) => (paths[at] ? { ...row, image: `${door.host}/${paths[at]}` } : row);
    x.write("tasks.json", x.rows.map(named));
    await x.ok("amend", "x", "--reason", "Give each task an image");
    // Its own record of pulled images, and everyone's harness.
    const harness = join(await ensureHarness(), "../..");
    mkdirSync(join(x.path, ".cache"));
    symlinkSync(harness, join(x.path, ".cache", basename(harness)));
    const budget = ((SHARED_LAYERS + room + 0.5) * LAYER_BYTES) / 1e9;
    Object.assign(x.env, { SWETRIAL_CACHE: join(x.path, ".cache"), SWETRIAL_DISK_BUDGET_GB: String(budget) });
    x.env.SWETRIAL_REGISTRY_MIRROR = "";
    return x;
  }

  test.concurrent("waits out a pull limit that doctor foresaw, and pulls each image once in all", async () => {
    const door = await registry.limitedDoor(2);
    const sample = { seed: 1, formal: ids.slice(0, 2), tuning: [ids[2]] };
    await using x = await experimentBehind(door, { images: 3, room: 3, sample });
    const foreseen = (await x.run("doctor", "x")).stdout;
    expect(foreseen).toMatch(/3 images, and needs 3 pulls and about [\d.]+ GB of disk/);
    expect(foreseen).toMatch(/pass the pull limit of \S+ \(2 in 6 hours, of which 2 are left\)/);
    expect(door.pulled).toEqual([]);

    const controls = x.start("controls", "x");
    await until(() => /The pull limit of \S+ is reached.*rate limit/.test(controls.stderr) && x.results().length === 4);
    expect((await x.run("doctor", "x")).stdout).toMatch(/needs 1 pull and about [12] MB of disk, going by the 2/);
    expect(await x.ok("status", "x")).toContain("The pull limit of");
    door.limit = 3;
    expect(await controls.ended).toMatchObject({ code: 0, stdout: expect.stringContaining("3 of 3 tasks passed") });
    await x.ok(...RUN);
    await x.ok("freeze", "x");
    await x.ok("run", "x", "--split", "formal");
    expect(new Set(door.pulled).size).toBe(3);
    expect(door.pulled).toHaveLength(3);
    expect(x.events("fault")).toEqual([]);
  });

  test.concurrent("on a disk that holds half of the images, a pass pulls only those that are not there", async () => {
    const door = await registry.limitedDoor(Infinity);
    await using x = await experimentBehind(door, { tasks: 4, images: 4, room: 2 });
    await x.ok(...RUN);
    expect(door.pulled).toHaveLength(4);
    x.edit({ repeats: 2 });
    await x.ok(...RUN);
    expect(door.pulled).toHaveLength(6);
    expect(x.results().filter(({ resolved }) => resolved)).toHaveLength(8);
  });

  test.concurrent("names a task whose image cannot be had, and the controls end once it is excluded", async () => {
    const door = await registry.limitedDoor(Infinity);
    await using x = await experimentBehind(door, { images: 0, absent: ["absent"], room: 0 });
    const stopped = await x.run("controls", "x");
    expect(stopped).toMatchObject({ code: 1, stderr: expect.stringMatching(`${ids[0]}: Cannot pull .*absent`) });

    const asked = door.pulled.length;
    expect(await followAdvice(x, stopped)).toContain(`Skipped, as you excluded them: ${ids[0]}`);
    expect(door.pulled).toHaveLength(asked);
    await x.ok("freeze", "x");
    await x.ok("run", "x", "--split", "formal");
    await x.ok("verify", "x");
  });
});
