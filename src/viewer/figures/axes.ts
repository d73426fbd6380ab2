import { across, type Drawing, down, LINE_HEIGHT, PADDING, type Point, type Stroke } from "./drawing.ts";

export const GRID: Stroke = { ink: "rule", width: 0.5 };
const AXIS: Stroke = { ink: "muted", width: 0.5 };

export interface Axis {
  title: string;
  ticks: number[];
  /** Where a value lies, from 0 at the first tick to 1 at the last. */
  share(value: number): number;
  label(tick: number): string;
}

export interface Box {
  left: number;
  right: number;
  top: number;
  bottom: number;
}

/** Covers the values in about five round steps, none of them under `leastStep`. */
export function linearAxis(title: string, values: readonly number[], label: Axis["label"], leastStep = 0): Axis {
  const [least, most] = extent(values);
  const rough = Math.max((most - least) / 5, leastStep) || Math.abs(most) / 5 || 1;
  const power = 10 ** Math.floor(Math.log10(rough));
  const step = power * ([1, 2, 5].find((factor) => factor * power >= rough * 0.999) ?? 10);
  let from = Math.floor(least / step + 1e-9);
  let to = Math.ceil(most / step - 1e-9);
  // Values that all lie on one tick still need an axis of some length.
  if (from >= to && from > 0) from -= 1;
  else if (from >= to) to += 1;
  const ticks = Array.from({ length: to - from + 1 }, (_, index) => Number(((from + index) * step).toPrecision(12)));
  return { title, ticks, label, share: (value) => (value / step - from) / (to - from) };
}

/** For positive values that span powers of ten. The ticks are at 1, 2 and 5 times each. */
export function logAxis(title: string, values: readonly number[], label: Axis["label"]): Axis {
  const [least, most] = extent(values);
  const first = Math.floor(Math.log10(least));
  const powers = Array.from({ length: Math.ceil(Math.log10(most)) - first + 1 }, (_, index) => first + index);
  const all = powers.flatMap((power) => [1, 2, 5].map((factor) => Number(`${factor}e${power}`)));
  const ticks = all.slice(
    all.findLastIndex((tick) => tick <= least),
    all.findIndex((tick) => tick >= most) + 1,
  );
  const [from, to] = extent(ticks.map(Math.log10));
  return { title: `${title}, log scale`, ticks, label, share: (value) => (Math.log10(value) - from) / (to - from) };
}

/** Spreading a long list into `Math.min` would overflow the stack. */
function extent(values: readonly number[]): [number, number] {
  return [values.reduce((a, b) => Math.min(a, b)), values.reduce((a, b) => Math.max(a, b))];
}

export function placeOn(axis: Axis, from: number, to: number): (value: number) => number {
  return (value) => from + axis.share(value) * (to - from);
}

/** Adds the axis below all else, with its numbers and its title. */
export function drawBottomAxis(drawing: Drawing, axis: Axis, left: number, right: number): void {
  const [x, y] = [placeOn(axis, left, right), drawing.height];
  const widest = Math.max(...axis.ticks.map((tick) => drawing.measure(axis.label(tick))));
  const every = Math.ceil(((widest + 3) * (axis.ticks.length - 1)) / (right - left));
  drawing.line(across(left, right, y), AXIS);
  for (const [index, tick] of axis.ticks.entries()) {
    drawing.line(down(x(tick), y, y + 2), AXIS);
    if (index % every === 0) drawing.text([x(tick), y + 7.5], axis.label(tick), "middle", "muted");
  }
  const middle = Math.min((left + right) / 2, drawing.width - PADDING - drawing.measure(axis.title) / 2);
  drawing.text([middle, y + 8 + LINE_HEIGHT], axis.title, "middle");
  drawing.height += 14 + LINE_HEIGHT;
}

/** Adds an empty plot. The upright axis has its title above it, where it reads level. */
export function drawFrame(drawing: Drawing, x: Axis, y: Axis, height: number) {
  drawing.paragraph(y.title);
  const left = PADDING + 4 + Math.max(...y.ticks.map((tick) => drawing.measure(y.label(tick))));
  const right = drawing.width - PADDING - Math.max(3, drawing.measure(x.label(x.ticks.at(-1) ?? 0)) / 2);
  const box: Box = { left, right, top: drawing.height + 6, bottom: drawing.height + 6 + height };
  const [placeX, placeY] = [placeOn(x, left, right), placeOn(y, box.bottom, box.top)];
  for (const tick of y.ticks) {
    drawing.line(across(left, right, placeY(tick)), GRID);
    drawing.text([left - 4, placeY(tick)], y.label(tick), "end", "muted");
  }
  drawing.height = box.bottom;
  drawBottomAxis(drawing, x, left, right);
  return { box, place: (ofX: number, ofY: number): Point => [placeX(ofX), placeY(ofY)] };
}
