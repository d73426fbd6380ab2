import { execFileSync } from "node:child_process";
import { readFileSync } from "node:fs";
import { join } from "node:path";
import fc from "fast-check";
import { expect, test } from "vitest";
import { plot } from "../../src/api/plot.ts";
import { show } from "../../src/api/show.ts";
import { costFigure } from "../../src/viewer/figures/cost.ts";
import { COLUMN_WIDTH, FONT_SIZE } from "../../src/viewer/figures/drawing.ts";
import { differencesFigure, ratesFigure } from "../../src/viewer/figures/intervals.ts";
import { columnOfPaper } from "../../src/viewer/figures/pdf.ts";
import { storyText } from "../../src/viewer/trial/story-text.ts";
import { userFolder } from "../support/cli.ts";
import { MARKUP } from "./support.ts";

const textsOf = (svg) => [...svg.matchAll(/<text [^>]*>(.*?)<\/text>/g)].map(([, text]) => text);

test("plot draws each kind from what 0.1.0 stored, and show says what the model saw there", async () => {
  using x = userFolder();
  execFileSync("tar", ["-xzf", join(import.meta.dirname, "../releases/0.1.0/finished.tar.gz"), "-C", x.path]);
  const expected = {
    rates: ["structured (with reruns), post hoc", "Tasks resolved (%)", "66.7%", "95% interval"],
    cost: ["Mean cost a task (US dollars)", "Left out: 1 row with no final rate or no known cost."],
    differences: ["structured − full", "−33.3", "non-inferiority margin"],
    context: ["Input tokens: full (3 trials)", "Step", "compaction threshold"],
  };
  for (const [kind, texts] of Object.entries(expected)) {
    const svg = String(await plot("x", { root: x.path, kind }));
    const scripted = "Scripted model: this says nothing about any real model.";
    expect(textsOf(svg)).toEqual(expect.arrayContaining([...texts, scripted]));
  }
  await x.ok("plot", "x", "--kind", "cost", "--out", "figure.PDF");
  expect(readFileSync(join(x.path, "figure.PDF"), "latin1")).toMatch(/^%PDF.*\/MediaBox \[0 0 240 \d+.*\/FontFile2/s);

  const told = async (task, arm) => (await show("x", task, { root: x.path, arm })).map(storyText).join("");
  const shown = await told("demo__text-2");
  expect(shown.match(/The model saw only part of action \d/g)).toEqual(["The model saw only part of action 3"]);
  expect(shown).toMatch(/after step 3: mask\n-+\nKept in the context.*\n.*action 2: seq 1000 1600\n.*action 3/);
  expect(await told("demo__text-3", "full")).toContain("# expected 'pdf', got 'report.v2'");
});

test("plot keeps names as text, and refuses what it cannot draw", async () => {
  const rows = [MARKUP.slice(0, 30), "模型"].map((arm) => ({ arm, instance_id: "a__b-1", resolved: true }));
  using folder = userFolder({ "all.jsonl": rows.map((row) => JSON.stringify(row)).join("\n") });
  const draw = (options) => plot("all.jsonl", { root: folder.path, ...options });
  const svg = String(await draw());
  expect(svg).not.toContain("<img");
  expect(textsOf(svg)).toContain("模型");

  await expect(draw({ format: "pdf" })).rejects.toThrow("Write an SVG");
  await expect(draw({ kind: "cost" })).rejects.toThrow("known cost");
  await expect(draw({ kind: "differences" })).rejects.toThrow("--compare ARM BASELINE");
  await expect(draw({ kind: "context" })).rejects.toThrow("Only an experiment's own trials");
  await expect(draw({ arms: ["nobody"] })).rejects.toThrow("Choose from");
  const png = await folder.run("plot", "all.jsonl", "--out", "a.png");
  expect(png).toMatchObject({ code: 2, stderr: expect.stringContaining(".svg or .pdf") });
});

test("whatever the names and figures, no text leaves a figure, covers other text or is cut", () => {
  const paper = columnOfPaper();
  const share = fc.integer({ min: 0, max: 100 }).map((points) => points / 100);
  const arm = fc
    .record({
      label: fc.stringMatching(/^[\w.-]{1,120}$/, { size: "large" }),
      standing: fc.constantFrom("registered", "post_hoc", "reference"),
      ends: fc.array(share, { minLength: 3, maxLength: 3 }).map((ends) => ends.sort((a, b) => a - b)),
      cost_per_task: fc.constantFrom(null, 0, 0.0004, 0.3, 0.31, 250),
    })
    .map(({ ends: [low, rate, high], ...rest }) => ({
      ...rest,
      tasks: 9,
      rate,
      ci: [low, high],
      bounds: [rate, rate],
    }));
  const boxOf = ({ text, attributes: { x, y, "text-anchor": anchor } }) => {
    const width = paper.measure(text);
    const left = x - width * { start: 0, middle: 0.5, end: 1 }[anchor];
    return { text, left, right: left + width, top: y - FONT_SIZE * 0.75, bottom: y + FONT_SIZE * 0.1 };
  };
  const check = (arms) => {
    const comparisons = arms.map(({ label, standing, rate, ci }) => ({
      arm: label,
      baseline: "base",
      standing,
      difference: rate,
      ci,
      margin: 0.1,
    }));
    for (const draw of [ratesFigure, costFigure, differencesFigure]) {
      const drawing = draw({ arms, comparisons, caveats: [] }, paper);
      if (!drawing) continue;
      expect(JSON.stringify(drawing.shapes)).not.toMatch(/"d":"[^"]*(NaN|Infinity)|"[xy]":null/);
      const boxes = drawing.shapes.filter(({ tag }) => tag === "text").map(boxOf);
      expect(
        boxes.filter(
          ({ left, right, top, bottom }) => left < 0 || right > COLUMN_WIDTH || top < 0 || bottom > drawing.height,
        ),
      ).toEqual([]);
      const covers = (a, b) => a !== b && a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
      expect(boxes.filter((a) => boxes.some((b) => covers(a, b)))).toEqual([]);
      const written = boxes.map(({ text }) => text).join("");
      for (const { label, cost_per_task } of arms)
        if (draw !== costFigure || cost_per_task !== null) expect(written).toContain(label);
    }
  };
  fc.assert(fc.property(fc.array(arm, { minLength: 1, maxLength: 24, size: "max" }), check), { seed: 1, numRuns: 20 });
});
