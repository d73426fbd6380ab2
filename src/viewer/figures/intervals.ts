import { count, percent, points } from "../../text/figures.ts";
import type { FigureData } from "../data/page.ts";
import { type Axis, drawBottomAxis, GRID, linearAxis, placeOn } from "./axes.ts";
import { across, Drawing, down, type KeyEntry, PADDING, type Paper, type Stroke } from "./drawing.ts";
import { markerOf, rateAxis, standingsKey } from "./standings.ts";

/** Labels stand beside their lines if they leave them this share of the width, and otherwise above them. */
const LEAST_PLOT_SHARE = 0.36;
const BOUNDS_DASHES = "2 1.5";
const MARGIN: Stroke = { ink: "ink", width: 1, dashes: "1.5 1" };
const INTERVAL: KeyEntry = { label: "95% interval", stroke: { ink: "muted" } };

interface IntervalLine {
  label: string;
  standing: string;
  /** Null while trials are missing. */
  value: number | null;
  range: readonly [number, number] | null;
  /** The value, as it is written at the end of the line. */
  figure: string;
  margin?: number | null;
}

export function ratesFigure({ arms, caveats }: FigureData, paper: Paper): Drawing | null {
  if (arms.length === 0) return null;
  const drawing = new Drawing("Share of tasks resolved, by arm", caveats, paper);
  // An experiment's arms keep the plan's order. A table's have none worth keeping.
  const isTable = arms.every(({ standing }) => standing === "imported");
  const ordered = isTable ? arms.toSorted((a, b) => b.bounds[0] - a.bounds[0]) : arms;
  const lines = ordered.map(({ label, standing, rate, ci, bounds }) => ({
    label,
    standing,
    value: rate,
    range: ci ?? bounds,
    figure: rate === null ? "unfinished" : percent(rate),
  }));
  drawLines(drawing, lines, rateAxis(lines.flatMap(({ range }) => range)));
  const finished = arms.filter(({ rate }) => rate !== null);
  const bounds: KeyEntry = {
    label: "if all missing trials fail, or resolve",
    stroke: { ink: "muted", dashes: BOUNDS_DASHES },
  };
  const key = [...standingsKey(finished), ...(finished.length > 0 ? [INTERVAL] : [])];
  const sizes = [...new Set(arms.map(({ tasks }) => count(tasks)))];
  const notes = [`Tasks in each row: ${sizes.join(" or ")}.`];
  return drawing.finish(finished.length < arms.length ? [...key, bounds] : key, notes);
}

export function differencesFigure({ comparisons, caveats }: FigureData, paper: Paper): Drawing | null {
  if (comparisons.length === 0) return null;
  const drawing = new Drawing("Paired differences in tasks resolved", caveats, paper);
  const lines = comparisons.map(({ arm, baseline, standing, difference, ci, margin }) => ({
    label: `${arm} − ${baseline}${standing === "post_hoc" ? ", post hoc" : ""}`,
    standing,
    value: difference,
    range: ci,
    figure: difference === null ? "unfinished" : points(difference).replace("-", "−"),
    margin: margin === null ? null : -margin,
  }));
  const values = lines.flatMap(({ range, margin }) => [...(range ?? []), margin ?? 0]);
  const label = (tick: number) => `${tick > 0 ? "+" : ""}${count(tick * 100).replace("-", "−")}`;
  const axis = linearAxis("Difference in tasks resolved (percentage points)", [-0.01, 0.01, ...values], label);
  drawLines(drawing, lines, axis, 0);
  const margins = lines.some(({ margin }) => margin) ? [{ label: "non-inferiority margin", stroke: MARGIN }] : [];
  const looks = comparisons.some(({ repeated }) => repeated)
    ? ["At a planned look, the interval is a repeated one."]
    : [];
  const notes = ["Right of zero, the first arm resolves more.", ...looks];
  return drawing.finish([...standingsKey(comparisons), INTERVAL, ...margins], notes);
}

/** A line for each row: its label, its interval and its figure. The tick at `stressed` is drawn darker. */
function drawLines(drawing: Drawing, lines: readonly IntervalLine[], axis: Axis, stressed?: number): void {
  const widest = (field: "label" | "figure") => Math.max(...lines.map((line) => drawing.measure(line[field])));
  const right = drawing.width - PADDING - widest("figure") - 7;
  const beside = right - widest("label") - 12 >= drawing.width * LEAST_PLOT_SHARE;
  const left = PADDING + 8 + (beside ? widest("label") : 0);
  const x = placeOn(axis, left, right);
  for (const line of lines) {
    const { label, standing, value, range, figure, margin } = line;
    if (!beside) drawing.paragraph(label);
    const [top, bottom] = [drawing.height, drawing.height + (beside ? 13 : 8)];
    const y = (top + bottom) / 2;
    const marker = markerOf(standing);
    for (const tick of axis.ticks) {
      drawing.line(down(x(tick), top, bottom), tick === stressed ? { ink: "faint" } : GRID);
    }
    if (beside) drawing.text([left - 8, y], label, "end");
    if (margin) drawing.line(down(x(margin), top + 0.5, bottom - 0.5), MARGIN);
    if (range) {
      const dashes = value === null ? BOUNDS_DASHES : undefined;
      drawing.line(across(x(range[0]), x(range[1]), y), { ink: marker.ink, dashes });
      for (const end of range) drawing.line(down(x(end), y - 2, y + 2), { ink: marker.ink });
    }
    if (value !== null) drawing.marker([x(value), y], marker);
    drawing.text([drawing.width - PADDING, y], figure, "end");
    drawing.height = bottom;
    if (beside || line === lines.at(-1)) continue;
    // Without a rule, a label would lie as near the line above as its own.
    drawing.line(across(PADDING, drawing.width - PADDING, bottom), { ink: "faint", width: 0.3 });
    drawing.height += 1;
  }
  drawBottomAxis(drawing, axis, left, right);
}
