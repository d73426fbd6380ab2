import { spawnSync } from "node:child_process";
import { randomBytes } from "node:crypto";
import { readdirSync, rmSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { type Browser, chromium } from "playwright-core";
import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { FORMAL, storedExperiment } from "./stored-experiment.ts";

const executablePath = spawnSync("sh", ["-c", "command -v chromium"], { encoding: "utf8" }).stdout.trim();
const MARKUP = `</script></pre>"'><img src=x onerror="document.title='ran'">`;

describe.skipIf(!executablePath)("the HTML report (skipped where no chromium is on PATH)", () => {
  let browser: Browser;
  beforeAll(async () => {
    browser = await chromium.launch({ executablePath });
  });
  afterAll(() => browser?.close());

  async function open(study) {
    await study.ok("report", "study", "--format", "html", "--out", "my report.html");
    const page = await browser.newPage({ offline: true });
    const [requests, errors] = [[], []];
    page.on("request", (request) => requests.push(request.url()));
    page.on("pageerror", (error) => errors.push(error.message));
    page.on("console", (message) => message.type() === "error" && errors.push(message.text()));
    await page.goto(pathToFileURL(join(study.path, "my report.html")).href);
    return { page, requests, errors };
  }

  async function readTrial(page, button) {
    await button.click();
    await page.locator("dialog[open]").waitFor();
    const text = await page.locator("dialog").textContent();
    await page.getByRole("button", { name: "Close" }).click();
    return text;
  }

  test("is one file that draws its charts, filters its grid, opens a trial and keeps text as text", async () => {
    using study = await storedExperiment({
      title: MARKUP,
      references: [{ name: MARKUP, source: MARKUP, tasks: 2, resolved: 1 }],
    });
    await study.begin();
    study.finish("full", () => ({ resolved: true }));
    study.finish("small", (task) => ({ resolved: task > 1, text: MARKUP }));
    await study.amend({ question: "Is it safe?" }, MARKUP);
    const { page, requests, errors } = await open(study);

    expect(await page.locator("main figure svg").count()).toBe(2);
    expect(await page.locator("main").textContent()).toMatch(/Amendment 1, post hoc.*<img src=x/);
    await page.getByLabel("Only disagreements (2)").check();
    expect(await page.locator("#grid tbody tr:visible th").allTextContents()).toEqual(FORMAL.slice(0, 2));

    const trial = await readTrial(page, page.locator("#grid .unresolved").first());
    for (const part of ["Step 3", `$ echo ${MARKUP}`, "FAIL_TO_PASS  adds up"]) expect(trial).toContain(part);
    expect(await page.locator("dialog figure svg").count()).toBe(1);
    expect(await page.locator("dialog .stale").textContent()).toContain("sum.sh subtracts");
    expect(await page.locator("dialog .added").textContent()).toContain(MARKUP);
    expect([await page.title(), await page.locator("img").count(), requests.length, errors]).toEqual([
      MARKUP,
      0,
      1,
      [],
    ]);
  });

  test("keeps the trials of a large run beside it, and says so if they are gone", async () => {
    using study = await storedExperiment({ arms: { full: {} } });
    await study.begin();
    study.finish("full", () => ({ resolved: true, steps: 350, output: () => randomBytes(4500).toString("base64") }));
    const { page } = await open(study);
    const beside = join(study.path, "my report.html.trials");
    expect(readdirSync(beside).length).toBeGreaterThan(0);
    expect(await readTrial(page, page.locator("#grid button").last())).toContain("Step 350");

    rmSync(beside, { recursive: true });
    await page.reload();
    expect(await readTrial(page, page.locator("#grid button").last())).toContain("not beside the page");
  });
});
