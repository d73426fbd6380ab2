import { rmSync, statSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import { pathToFileURL } from "node:url";
import type { Browser, Page } from "playwright-core";
import { launchBrowser } from "../../rig/browser.ts";
import { run, workFolder } from "../../rig/shell.ts";
import { MAIN } from "../../rig/swetrial.ts";
import { endingEvents, stepEvents, writtenRun } from "../../rig/written-run.ts";
import { view } from "../../src/api/view.ts";
import { sha256 } from "../../src/formats/hash.ts";
import { trialPath } from "../../src/results/folders.ts";
import type { PlannedTrial } from "../../src/results/trial-finder.ts";
import { median, timed } from "../measure.ts";
import { type Part, STRATEGIES } from "./part.ts";

const STEPS = 50;
/** Left unfinished: one grows, and the others finish meanwhile, as in a run. */
const LIVE_TRIALS = 8;

/** The page in Chromium, on 3,000 trials of 50 steps, as a file and as `view` serves it. */
export const viewer: Part = async ({ short }) => {
  const root = workFolder("viewer");
  const { none, handoff, structured } = STRATEGIES;
  const written = await writtenRun(root, short ? 20 : 1000, { arms: { none, handoff, structured } });
  const finish = (trial: PlannedTrial, index: number) => {
    const steps = Array.from({ length: STEPS }, (_, at) =>
      stepEvents(at + 1, `cat file_${at}.py`, outputOf(index, at)),
    );
    const ending =
      index % 4 === 0 ? { outcome: "unresolved" as const, target: ["test_sum"] } : { outcome: "resolved" as const };
    written.begin(trial);
    written.finish(trial.id, [...steps.flat(), ...endingEvents(trial.id.task, ending)]);
  };
  const [growing, ...trials] = written.pending() as [PlannedTrial, ...PlannedTrial[]];
  trials.slice(LIVE_TRIALS - 1).forEach(finish);

  const file = join(root, "report.html");
  const writing = await timed(() => run(process.execPath, [MAIN, "report", "x", "--out", file], { cwd: root }));
  await using browser = await launchBrowser();
  const offline = await reading(browser, pathToFileURL(file).href);
  const starting = await timed(() => view("x", { root, port: 0 }));
  await using server = starting.value;
  const served = await reading(browser, server.url);

  written.begin(growing);
  const page = await browser.newPage();
  await page.goto(`${server.url}#task=${growing.id.task}&trial=${trialPath(growing.id)}`);
  const delays: number[] = [];
  for (const [index, trial] of trials.slice(0, LIVE_TRIALS - 1).entries()) {
    finish(trial, index);
    await sleep(300);
    written.append(growing.id, stepEvents(index + 1, "ls", `live output ${index}`));
    delays.push(await until(page, `document.querySelector(".story")?.textContent.includes("live output ${index}")`));
  }
  const file_mb = statSync(file).size / 1e6;
  await page.close();
  rmSync(root, { recursive: true });
  const prefixed = (prefix: string, figures: object) =>
    Object.entries(figures).map(([name, value]) => [prefix + name, value]);
  return {
    write_file_s: writing.seconds,
    file_mb,
    start_view_s: starting.seconds,
    ...Object.fromEntries([...prefixed("file_", offline), ...prefixed("view_", served)]),
    slowest_live_step_ms: Math.max(...delays),
  };
};

/** About a kilobyte, which differs from step to step. */
function outputOf(trial: number, step: number): string {
  const names = sha256(`${trial} ${step}`).match(/.{4}/g) ?? [];
  return names
    .map((name, line) => `    value_${name} = self.compute(${line}, "${name}")  # trial ${trial}.`)
    .join("\n");
}

async function reading(browser: Browser, url: string) {
  const page = await browser.newPage();
  await page.goto(url, { waitUntil: "commit" });
  await until(page, 'document.querySelector("figure svg")');
  const first_screen_ms = await page.evaluate<number>("performance.now()");
  await page.waitForLoadState();
  const [filters, trials]: [number[], number[]] = [[], []];
  for (let round = 0; round < 5; round++) {
    const filtered = round % 2 === 0 ? "" : "!";
    const status = `${filtered}document.querySelector("#tasks [role=status]").textContent.includes("differ")`;
    filters.push(await until(page, status, 'document.querySelector("#tasks [type=checkbox]").click()'));
    // From the end of the grid too, where the file has its trials beside it.
    await page.getByRole("button", { name: "Task", exact: true }).click();
    const open = `document.querySelectorAll("a.mark")[${7 * round}].click()`;
    trials.push(await until(page, `document.querySelectorAll(".step").length === ${STEPS}`, open));
    await until(page, '!document.querySelector(".task-view")', "history.back()");
  }
  await page.getByLabel("Search commands and outputs").fill("# trial 17.");
  const search_ms = await until(
    page,
    'document.querySelector("#search [role=status]").textContent.endsWith("trials.")',
  );
  await page.close();
  return { first_screen_ms, filter_ms: median(filters), trial_ms: median(trials), search_s: search_ms / 1000 };
}

/** The milliseconds from `action` until the frame that meets `condition` is drawn. Both are scripts for the page. */
function until(page: Page, condition: string, action = ""): Promise<number> {
  return page.evaluate(`(async () => {
    const began = performance.now();
    ${action};
    do await new Promise(requestAnimationFrame); while (!(${condition}));
    await new Promise((drawn) => setTimeout(drawn));
    return performance.now() - began;
  })()`);
}
