import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import type { Browser } from "playwright-core";
import { afterAll, beforeAll, onTestFinished } from "vitest";
import { launchBrowser } from "../../rig/browser.ts";
import { until } from "../../rig/until.ts";
import { renderReport } from "../../src/api/render-report.ts";
import { report } from "../../src/api/report.ts";

export const MARKUP = `</script></pre></text>"'><img src=x onerror="document.title='ran'">`;
/** A busy machine is slow, and no test here is about speed. */
export const PATIENCE = { timeout: 60_000 };

/** One browser for a file's tests. A page notes its errors, and the addresses that it asked for. */
export function sharedBrowser() {
  let browser: Browser;
  beforeAll(async () => {
    browser = await launchBrowser();
  });
  afterAll(() => browser?.close());
  return async function open(url, options = {}) {
    const page = Object.assign(await browser.newPage(options), { errors: [], asked: [] });
    onTestFinished(() => page.close());
    page.setDefaultTimeout(PATIENCE.timeout);
    page.on("request", (request) => page.asked.push(request.url()));
    page.on("pageerror", (error) => page.errors.push(error.message));
    page.on("console", (message) => message.type() === "error" && page.errors.push(message.text()));
    await page.goto(url);
    return page;
  };
}

/** Writes the offline page, and gives its address. */
export async function offlinePage(folder, target) {
  const file = join(folder.path, "my report.html");
  writeFileSync(file, await renderReport(await report(target, { root: folder.path }), "html", file));
  return pathToFileURL(file).href;
}

/** `swetrial view`, on a free port. Use it with `await using`. */
export async function viewing(folder, target) {
  const running = folder.start("view", target, "--port", "0");
  await until(() => running.stdout.includes("\n") || running.child.exitCode !== null);
  if (running.child.exitCode !== null) throw new Error(running.stderr);
  return {
    url: running.stdout.trim(),
    async [Symbol.asyncDispose]() {
      running.child.kill("SIGINT");
      await running.ended;
    },
  };
}

/** The text of each cell of the first table in `place`. */
export function cellsOf(place) {
  const read = (table) => [...table.rows].map((row) => [...row.cells].map((cell) => cell.textContent));
  return place.locator("table").first().evaluate(read);
}
