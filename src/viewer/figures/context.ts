import { count, counted } from "../../text/figures.ts";
import type { ContextSizes } from "../data/trial.ts";
import { drawFrame, linearAxis } from "./axes.ts";
import { across, Drawing, type KeyEntry, type Marker, type Paper, type Stroke } from "./drawing.ts";

/** More lines than this make a grey smear. The median is of all trials. */
const MAX_LINES = 30;
const TRIAL: Stroke = { ink: "faint", width: 0.4 };
const MAIN: Stroke = { ink: "main", width: 1.2 };
const COMPACTION: Marker = { ink: "late", shape: "diamond", hollow: true };
const LEVELS: ["threshold" | "limit", string, Stroke][] = [
  ["threshold", "compaction threshold", { ink: "late", dashes: "3 2" }],
  ["limit", "context limit", { ink: "ink", dashes: "0.8 1.6" }],
];

/** The trials of one arm, or a single trial. */
export interface Panel {
  name: string | null;
  trials: ContextSizes[];
}

/** A plot for each panel, all on the same axes. */
export function contextFigure(all: readonly Panel[], caveats: readonly string[], paper: Paper): Drawing | null {
  const panels = all
    .map(({ name, trials }) => ({ name, trials: trials.filter(({ tokens }) => tokens.length > 0) }))
    .filter(({ trials }) => trials.length > 0);
  if (panels.length === 0) return null;
  const drawing = new Drawing("Input tokens at each step", caveats, paper);
  const everyTrial = panels.flatMap(({ trials }) => trials);
  const sizes = everyTrial.flatMap(({ tokens, threshold, limit }) => [...tokens, threshold ?? 0, limit ?? 0]);
  const x = linearAxis("Step", [0, ...everyTrial.map(({ tokens }) => tokens.length)], count, 1);
  const y = linearAxis("Input tokens", [0, ...sizes], count, 1);
  const key = new Map<string, Omit<KeyEntry, "label">>();

  for (const { name, trials } of panels) {
    const title = name === null ? y.title : `${y.title}: ${name} (${counted(trials.length, "trial")})`;
    const { box, place } = drawFrame(drawing, x, { ...y, title }, 64);
    const pointsOf = (tokens: readonly number[]) => tokens.map((size, index) => place(index + 1, size));
    const [only] = trials.length === 1 ? trials : [];
    if (!only) {
      const every = Math.ceil(trials.length / MAX_LINES);
      for (const { tokens } of trials.filter((_, index) => index % every === 0)) drawing.line(pointsOf(tokens), TRIAL);
      key.set(`a trial (up to ${MAX_LINES})`, { stroke: TRIAL });
    }
    for (const [field, label, stroke] of LEVELS) {
      for (const level of new Set(trials.flatMap((trial) => trial[field] ?? []))) {
        drawing.line(across(box.left, box.right, place(0, level)[1]), stroke);
        key.set(only && name === null ? `${label}, ${count(level)}` : label, { stroke });
      }
    }
    const main = pointsOf(medians(trials));
    drawing.line(main, MAIN);
    if (main.length === 1) for (const point of main) drawing.marker(point, { ink: "main", shape: "circle" });
    key.set(only ? "the trial" : "median of those that reach the step", { stroke: MAIN });
    for (const point of only?.compactions.flatMap((step) => main.slice(step - 1, step)) ?? []) {
      drawing.marker(point, COMPACTION);
      key.set("compacted after this step", { marker: COMPACTION });
    }
  }
  const entries = [...key].map(([label, sample]) => ({ label, ...sample }));
  const compacts = everyTrial.some(({ threshold }) => threshold !== null);
  return drawing.finish(
    entries,
    compacts ? ["The threshold is checked after a step's output is added to its input."] : [],
  );
}

function medians(trials: readonly ContextSizes[]): number[] {
  const steps = trials.reduce((most, { tokens }) => Math.max(most, tokens.length), 0);
  return Array.from({ length: steps }, (_, step) => {
    const sorted = trials.flatMap(({ tokens }) => tokens[step] ?? []).sort((a, b) => a - b);
    const middle = (sorted.length - 1) / 2;
    return ((sorted[Math.floor(middle)] ?? 0) + (sorted[Math.ceil(middle)] ?? 0)) / 2;
  });
}
