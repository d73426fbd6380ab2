import { randomBytes } from "node:crypto";
import { existsSync, readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { CHROMIUM } from "../../rig/browser.ts";
import { callEvents, endingEvents, stepEvents, writtenRun } from "../../rig/written-run.ts";
import { amend } from "../../src/api/amend.ts";
import { renderReport } from "../../src/api/render-report.ts";
import { report } from "../../src/api/report.ts";
import { trialPath } from "../../src/results/folders.ts";
import { userFolder } from "../support/cli.ts";
import { cellsOf, MARKUP, offlinePage, PATIENCE, sharedBrowser } from "./support.ts";

const SMALL = { context: { strategy: "handoff", limit: 8000, threshold: 4000 } };
/** How `small` ends each task. Every other arm resolves them all. */
const ENDINGS = [
  { outcome: "unresolved", target: [`adds up ${MARKUP}`], other: ["old test"], output: `expected 3, got 4 ${MARKUP}` },
  { outcome: "unresolved", other: ["old test"] },
  { outcome: "empty_patch" },
  { outcome: "did_not_apply" },
  { outcome: "timed_out" },
  { outcome: "empty_patch", reason: "step_limit" },
  { outcome: "empty_patch", reason: "context_overflow" },
  { outcome: "resolved" },
];
const LONG_STEPS = 60;

const firstOfSmall = () => [
  ...stepEvents(1, "make lost", "lost"),
  { type: "restart", reason: "its files were lost" },
  ...stepEvents(1, `echo ${MARKUP}`, `the start, a Needle (in the "middle"), the end`),
  { type: "shown", action: 1, text: "the start [...] the end" },
  ...callEvents(2, MARKUP),
  { type: "malformed", step: 2, problem: "your reply called no tool." },
  ...callEvents(0, "a note", undefined, "compaction"),
  { type: "compaction", method: "handoff", text: "a note", kept: 1 },
];
const outsideRun = () => [
  { type: "message", role: "user", text: "a reminder of its own" },
  ...callEvents(1, "first", "ls"),
  ...callEvents(2, "second", "pwd"),
  {
    type: "action",
    id: 1,
    tool_call: "call-1",
    tool: "Bash",
    command: "ls",
    output: "sum.sh",
    exit_code: null,
    timed_out: false,
    ms: 1,
  },
  { type: "agent_log", text: "it crashed", exit_code: 3 },
];

describe.skipIf(!CHROMIUM)("the offline page (skipped where no chromium is on PATH)", () => {
  const open = sharedBrowser();
  const folder = userFolder();
  const paths = new Map();
  let url: string;
  afterAll(() => folder[Symbol.dispose]());

  beforeAll(async () => {
    const arms = { full: {}, small: SMALL, theirs: { agent: { command: "solve it" } } };
    const references = [{ name: MARKUP, source: MARKUP, tasks: 2, resolved: 1 }];
    const comparisons = [{ arm: "small", baseline: "full", margin: 0.1 }];
    const run = await writtenRun(folder.path, ENDINGS.length, { title: MARKUP, arms, references, comparisons });
    const finishAll = (eventsFor) => {
      for (const trial of run.pending()) {
        run.begin(trial, MARKUP);
        run.finish(trial.id, eventsFor(trial.id, Number(trial.id.task.at(-1))));
        paths.set(`${trial.id.arm} ${trial.id.task.at(-1)}`, trialPath(trial.id));
      }
    };
    const steps = (count) =>
      Array.from({ length: count }, (_, at) => stepEvents(at + 1, "ls", `output ${at + 1}`)).flat();
    const workOf = (arm, index) => {
      if (arm === "theirs") return outsideRun();
      if (index > 0) return steps(1);
      return arm === "small" ? firstOfSmall() : steps(LONG_STEPS);
    };
    finishAll(({ arm, task }, index) => [
      ...workOf(arm, index),
      ...endingEvents(
        task,
        arm === "small" ? { ...ENDINGS[index], patch: `-old\n+${MARKUP}\n` } : { outcome: "resolved" },
      ),
    ]);
    await run.edit({ arms: { ...arms, small: { ...SMALL, on_overflow: { limit: 16000 } } } });
    await amend("x", { root: folder.path, reason: MARKUP });
    finishAll(({ task }) => [...steps(2), ...endingEvents(task, { outcome: "resolved" })]);
    const edited = `results/x/${paths.get("full 7")}/journal.jsonl`;
    folder.write(edited, folder.read(edited).replace("output 1", "output 2"));
    folder.write(`results/x/${paths.get("full 6")}/journal.jsonl`, "not JSON\n");
    url = await offlinePage(folder, "x");
  });

  const mark = (page, name) => page.getByRole("link", { name });
  const shownTasks = (page) => () => page.locator(".grid tbody th").allTextContents();
  const tasks = (...indices) => indices.map((index) => `acme__kit-${index}`);

  test("leads from each count of failures to its trials, and from a trial to its reason", async () => {
    const page = await open(url, { offline: true });
    expect(await cellsOf(page.locator("#failures"))).toEqual([
      [
        "Arm",
        "Unresolved",
        "Hit a limit",
        "No patch",
        "Did not apply",
        "Timed out",
        "Target tests still fail",
        "Broke other tests",
      ],
      ["full", "0", "0", "0", "0", "0", "0", "0"],
      ["small", "7", "2", "1", "1", "1", "1", "1"],
      ["theirs", "0", "0", "0", "0", "0", "0", "0"],
      ["small (with reruns), post hoc", "6", "1", "1", "1", "1", "1", "1"],
    ]);
    await page.getByRole("link", { name: "2: Hit a limit, small", exact: true }).click();
    await expect.poll(shownTasks(page), PATIENCE).toEqual(tasks(5, 6));
    await page.getByRole("link", { name: "Clear" }).click();
    await mark(
      page,
      /kit-6 in small \(with reruns\), post hoc: unresolved: hit a limit, replaced by its rerun/,
    ).waitFor();

    await mark(page, /kit-0 in small: unresolved: target tests still fail/).click();
    const story = await page.locator(".story").innerText();
    for (const part of [
      `expected 3, got 4 ${MARKUP}`,
      "Cost: $0.030 ($0.020 for steps, $0.010 for compactions). Before a restart, $0.010 more was spent.",
      "the start [...] the end",
      "The model saw only part of action 1's output",
      "Malformed, so nothing was run: your reply called no tool.",
      `action 1: echo ${MARKUP}`,
      "compaction threshold, 4,000",
    ]) {
      expect(story).toContain(part);
    }
    expect(story).not.toContain("Needle");
    expect(await page.locator(".added").textContent()).toContain(MARKUP);
    expect(await page.locator("#details").textContent()).toMatch(/Amendment 1, post hoc.*<img src=x/);
    expect([await page.title(), await page.locator("img").count()]).toEqual([`acme__kit-0 · ${MARKUP}`, 0]);
    expect([page.asked.length, page.errors]).toEqual([1, []]);
  });

  test("keeps the filter, the open trials and the place in them in its address", async () => {
    const page = await open(url);
    await page.getByLabel("Only disagreements (7)").check();
    await page.getByRole("link", { name: "acme__kit-0", exact: true }).click();
    const [left, right] = [page.getByRole("article", { name: "full" }), page.getByRole("article", { name: "small" })];
    await right.getByText("Why it failed: target tests still fail").last().waitFor();
    expect((await left.boundingBox()).y).toBe((await right.boundingBox()).y);
    await left.getByLabel("Go to").selectOption({ label: "Step 40" });
    await page.waitForURL(/at=42/);

    const copy = await open(page.url());
    const step = copy.getByRole("heading", { name: /^Step 40 / });
    await expect.poll(async () => (await step.boundingBox()).y, PATIENCE).toBeLessThan(200);
    expect((await step.boundingBox()).y).toBeGreaterThan(0);
    expect((await copy.getByRole("heading", { name: "acme__kit-0" }).boundingBox()).y).toBeGreaterThan(0);

    await page.goBack();
    await page.locator(".task-view").waitFor({ state: "detached" });
    expect(await shownTasks(page)()).toHaveLength(7);
    await page.reload();
    await expect.poll(shownTasks(page), PATIENCE).toHaveLength(7);
    await page.goBack();
    await expect.poll(shownTasks(page), PATIENCE).toHaveLength(8);
    expect(await page.getByLabel("Only disagreements").isChecked()).toBe(false);
  });

  test("finds text in the part of an output that the model did not see, and opens the trial there", async () => {
    const page = await open(url);
    await page.getByLabel("Search commands and outputs").fill('needle (in the "m');
    await page.getByText("Found in 1 of 25 trials.").waitFor();
    await page.locator(".matches a").click();
    expect(await page.locator(".story mark").textContent()).toBe('Needle (in the "m');
  });

  test("tells an outside agent's trial, and warns of journals that were edited", async () => {
    const page = await open(url);
    expect(await page.locator("#results").textContent()).toMatch(/Journals were edited or lost.*kit-6.*kit-7/);
    const read = async (name) => {
      await mark(page, name).click();
      const text = await page.locator(".story").innerText();
      await page.keyboard.press("Escape");
      return text;
    };
    expect(await read(/kit-1 in theirs/)).toMatch(
      /run by solve it.*a reminder of its own.*first.*sum\.sh.*second.*it crashed/s,
    );
    expect(await read(/kit-7 in full/)).toContain("was edited");
    expect(await read(/kit-6 in full/)).toMatch(/was edited.*is not JSON/s);
    expect(await read(/kit-5 in full/)).not.toContain("edited");
  });

  test("shows the result on a phone, has a dark theme, saves a figure and prints a whole trial", async () => {
    const page = await open(url, { viewport: { width: 375, height: 700 }, colorScheme: "dark" });
    const rate = await page.getByRole("cell", { name: "12.5%", exact: true }).first().boundingBox();
    expect(rate.x + rate.width).toBeLessThan(375);
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(375);
    expect(await page.evaluate("getComputedStyle(document.documentElement).backgroundColor")).toBe("rgb(20, 24, 31)");

    const [download] = await Promise.all([
      page.waitForEvent("download"),
      page.getByLabel(/Save as SVG: Share/).click(),
    ]);
    expect(readFileSync(await download.path(), "utf8")).toMatch(/^<svg .*\(with reruns\), post hoc<.*Scripted model/s);

    await mark(page, /kit-0 in full/).click();
    await page.locator(".story").waitFor();
    const pages = String(await page.pdf()).match(/\/Type \/Page\b/g).length;
    expect(pages).toBeGreaterThan(LONG_STEPS / 12);
  });

  test("compares two of many systems, sorts, and prints every column", async () => {
    const systems = Array.from({ length: 30 }, (_, index) => `20250807_mini-v1.7.0_a-system-with-a-long-name-${index}`);
    const lines = systems.flatMap((name, system) =>
      Array.from({ length: 120 }, (_, task) => `${name},a__b-${100 + task},${task < 4 * system},${(system + 1) / 10}`),
    );
    using table = userFolder({ "all.csv": ["arm,instance_id,resolved,cost", ...lines].join("\n") });
    const page = await open(await offlinePage(table, "all.csv"));
    await page.locator("#results").getByRole("button", { name: "Rate" }).click();
    await expect.poll(async () => (await cellsOf(page.locator("#results")))[1][0], PATIENCE).toBe(systems[29]);
    expect(await cellsOf(page.locator("#details"))).toHaveLength(1 + 30);

    await page.emulateMedia({ media: "print" });
    await page.setViewportSize({ width: 690, height: 900 });
    await expect.poll(() => page.locator(".mark").count(), PATIENCE).toBe(30 * 120);
    expect(await page.evaluate("document.documentElement.scrollWidth")).toBe(690);
    await page.emulateMedia({ media: "screen" });

    await page.getByLabel("Arm", { exact: true }).selectOption(systems[5]);
    await page.getByLabel("Against", { exact: true }).selectOption(systems[2]);
    await page.getByLabel("Only disagreements (12)").check();
    await page.getByText(`${systems[5]} does better on 12, and ${systems[2]} does better on 0.`).waitFor();
    await expect.poll(() => page.locator(".mark").count(), PATIENCE).toBe(2 * 12);
  });

  test("keeps the trials of a large run beside it, and says so if they are gone", async () => {
    using large = userFolder();
    const run = await writtenRun(large.path, 4, { arms: { full: {} } });
    for (const trial of run.pending()) {
      const noise = (_, at) => stepEvents(at + 1, "cat noise", randomBytes(60_000).toString("base64"));
      run.begin(trial);
      run.finish(trial.id, [
        ...Array.from({ length: 55 }, noise).flat(),
        ...endingEvents(trial.id.task, { outcome: "resolved" }),
      ]);
    }
    const page = await open(await offlinePage(large, "x"));
    const beside = join(large.path, "my report.html.trials");
    expect(readdirSync(beside)).toHaveLength(1);
    await mark(page, /kit-3 in full/).click();
    await page.getByRole("heading", { name: /^Step 55/ }).waitFor();

    // A smaller page under the same name takes the old trials away.
    await renderReport(await report("published"), "html", join(large.path, "my report.html"));
    expect(existsSync(beside)).toBe(false);
    await page.reload();
    expect(await page.getByRole("alert").textContent()).toContain("not beside the page");
  });
});
