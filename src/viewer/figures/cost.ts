import { counted, dollars, percent } from "../../text/figures.ts";
import type { FigureData } from "../data/page.ts";
import { type Box, drawFrame, linearAxis, logAxis } from "./axes.ts";
import { Drawing, FONT_SIZE, LINE_HEIGHT, PADDING, type Paper, type Point, type Stroke } from "./drawing.ts";
import { markerOf, rateAxis, standingsKey } from "./standings.ts";

/** Costs that differ by more than this factor would crowd at one end of a linear axis. */
const LOG_SCALE_FROM = 20;
/** With more points than this, intervals would hide them. */
const MAX_INTERVALS = 12;
const MARKER_RADIUS = 3.2;
/** How far from its point a label may stand, nearest first. Past the first, a line leads to it. */
const DISTANCES = [4, 9, 14, 20, 28, 38];
const DIRECTIONS = [0, 4, 7, 1, 5, 3, 6, 2].map((eighth) => (eighth * Math.PI) / 4);
const INTERVAL: Stroke = { ink: "faint", width: 0.6 };

export function costFigure({ arms, caveats }: FigureData, paper: Paper): Drawing | null {
  const priced = arms.flatMap(({ rate, cost_per_task: cost, ...arm }) =>
    rate === null || cost === null ? [] : [{ ...arm, rate, cost }],
  );
  if (priced.length === 0) return null;
  const rows = priced.toSorted((a, b) => b.rate - a.rate);
  const drawing = new Drawing("Tasks resolved against cost", caveats, paper);
  const withIntervals = rows.length <= MAX_INTERVALS;
  const rangeOf = ({ ci, rate }: (typeof rows)[number]) => (withIntervals && ci) || ([rate, rate] as const);
  const x = costAxis(rows.map(({ cost }) => cost));
  const { box, place } = drawFrame(drawing, x, rateAxis(rows.flatMap(rangeOf)), withIntervals ? 110 : 170);
  const points = rows.map(({ cost, rate }) => place(cost, rate));
  const intervals = rows.map((row) => rangeOf(row).map((end) => place(row.cost, end)));
  if (withIntervals) for (const interval of intervals) drawing.line(interval, INTERVAL);

  const obstacles = [
    ...points.map((point) => around([point], MARKER_RADIUS)),
    ...intervals.map((one) => around(one, 0.5)),
  ];
  const placeAll = (texts: string[]) => placeLabels(texts.map(drawing.measure), points, obstacles, box);
  const [names, numbers] = [rows.map(({ label }) => label), rows.map((_, index) => String(index + 1))];
  const named = placeAll(names);
  const namesFit = named.every((label) => label?.distance === DISTANCES[0]);
  for (const [index, label] of (namesFit ? named : placeAll(numbers)).entries()) {
    if (!label) continue;
    if (label.distance !== DISTANCES[0]) drawing.line(label.leader, { ink: "muted", width: 0.3 });
    drawing.text([label.box.left, label.box.top + FONT_SIZE / 2], (namesFit ? names : numbers)[index] ?? "");
  }
  for (const { cost, rate, standing } of rows) drawing.marker(place(cost, rate), markerOf(standing));

  const indent = PADDING + drawing.measure(String(rows.length));
  for (const [index, { label, rate, cost }] of namesFit ? [] : rows.entries()) {
    drawing.text([indent, drawing.height + LINE_HEIGHT / 2], String(index + 1), "end", "muted");
    drawing.paragraph(`${label} (${percent(rate)}, ${dollars(cost)})`, "ink", indent + 4);
  }
  const leftOut = arms.length - rows.length;
  const notes = leftOut > 0 ? [`Left out: ${counted(leftOut, "row")} with no final rate or no known cost.`] : [];
  const key = [...standingsKey(rows), ...(withIntervals ? [{ label: "95% interval", stroke: INTERVAL }] : [])];
  return drawing.finish(key, notes);
}

function costAxis(costs: number[]) {
  const [least, most] = [Math.min(...costs), Math.max(...costs)];
  const title = "Mean cost a task (US dollars)";
  if (least > 0 && most / least > LOG_SCALE_FROM) return logAxis(title, costs, String);
  // The spare room keeps points off the edges, and leaves some for their labels.
  const spare = Math.max(most - least, most / 10) / 8;
  const axis = linearAxis(title, [Math.max(0, least - spare), most + spare], String);
  const decimals = Math.max(...axis.ticks.map((tick) => String(tick).split(".")[1]?.length ?? 0));
  return { ...axis, label: (tick: number) => tick.toFixed(decimals) };
}

/** Gives each label the nearest place that covers nothing. One with no such place is left to the list. */
function placeLabels(widths: number[], points: readonly Point[], obstacles: readonly Box[], frame: Box) {
  const taken = [...obstacles];
  const isFree = (box: Box) =>
    box.left >= frame.left &&
    box.right <= frame.right + PADDING &&
    box.top >= frame.top - FONT_SIZE &&
    box.bottom <= frame.bottom &&
    !taken.some((other) => overlap(box, other));
  return points.map(([x, y], index) => {
    const width = widths[index] ?? 0;
    const places = DISTANCES.flatMap((distance) =>
      DIRECTIONS.map((angle) => {
        const [dx, dy] = [Math.round(Math.cos(angle)), Math.round(Math.sin(angle))];
        const reach = dx && dy ? distance * 0.82 : distance;
        const end: Point = [x + dx * reach, y + dy * reach];
        const [left, top] = [end[0] + ((dx - 1) * width) / 2, end[1] + ((dy - 1) * FONT_SIZE) / 2];
        const leader: Point[] = [[x, y], end];
        return { distance, leader, box: { left, top, right: left + width, bottom: top + FONT_SIZE } };
      }),
    );
    // A label with no leader must not lie as near another point as its own.
    const others = points.filter((_, other) => other !== index).map((point) => around([point], 2 * MARKER_RADIUS));
    const found = places.find(({ box }) => isFree(box) && !others.some((other) => overlap(box, other)));
    if (found) taken.push({ ...found.box, left: found.box.left - 2, right: found.box.right + 2 });
    return found;
  });
}

function around(points: readonly Point[], margin: number): Box {
  const [xs, ys] = [points.map(([x]) => x), points.map(([, y]) => y)];
  const [left, right] = [Math.min(...xs) - margin, Math.max(...xs) + margin];
  return { left, right, top: Math.min(...ys) - margin, bottom: Math.max(...ys) + margin };
}

function overlap(a: Box, b: Box): boolean {
  return a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
}
