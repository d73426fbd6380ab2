import type { ArmReport } from "../report/report.ts";
import type { Standing } from "../report/sources/source.ts";
import { words } from "../text/figures.ts";
import { escaped } from "./markup.ts";
import type { ContextSizes } from "./trial-page.ts";

const INK = "#1f5fbf";
const AMBER = "#c26a00";
const GREY = "#7b8494";
const COLOURS: Record<Standing, string> = {
  registered: INK,
  tuning: INK,
  imported: INK,
  post_hoc: AMBER,
  reference: GREY,
};

/** A figure that page.js draws with ECharts. */
function figure(caption: string, height: number, option: object): string {
  const grid = { left: 12, right: 28, top: 24, bottom: 12, outerBoundsMode: "same" };
  const whole = escaped(
    JSON.stringify({ animation: false, textStyle: { fontFamily: "Inter, system-ui, sans-serif" }, grid, ...option }),
  );
  const canvas = `<div role="img" aria-label="${caption}" style="height:${height}px" data-chart="${whole}"></div>`;
  return `<figure><figcaption>${caption}</figcaption>${canvas}</figure>`;
}

function axis(format: string, more: object = {}) {
  const lines = {
    splitLine: { lineStyle: { color: "#eceff4" } },
    axisLine: { show: false },
    axisTick: { show: false },
  };
  return { type: "value", axisLabel: { formatter: format, hideOverlap: true }, ...lines, ...more };
}

/** Spans the rates in round steps, within 0 to 100%. */
function rateAxis(rates: readonly number[]) {
  const [least, most] = [Math.min(...rates) * 100 - 1, Math.max(...rates) * 100 + 1];
  const interval = most - least > 30 ? 20 : 5;
  const [min, max] = [Math.floor(least / interval) * interval, Math.ceil(most / interval) * interval];
  return axis("{value}%", { min: Math.max(0, min), max: Math.min(100, max), interval });
}

/** The number is the row's mark in the plot of costs, where names would overlap. */
function labelOf({ name, standing, missing }: ArmReport, index: number): string {
  const marks = [standing === "post_hoc" && words(standing), missing > 0 && "unfinished"];
  return `${index + 1}. ${[name, ...marks].filter(Boolean).join(", ")}`;
}

export function overviewCharts(arms: readonly ArmReport[]): string {
  const height = Math.max(240, 60 + 30 * arms.length);
  return `<div class="charts">${intervalPlot(arms, height)}${costAgainstRate(arms, height)}</div>`;
}

function intervalPlot(arms: readonly ArmReport[], height: number): string {
  const series = arms.flatMap(({ standing, ci, bounds, rate }, line) => [
    {
      type: "line",
      color: COLOURS[standing],
      symbol: "rect",
      symbolSize: [2, 10],
      lineStyle: { type: ci ? "solid" : "dashed" },
      data: (ci ?? bounds).map((end) => [end * 100, line]),
    },
    {
      type: "scatter",
      color: COLOURS[standing],
      itemStyle: { opacity: 1 },
      data: rate === null ? [] : [[rate * 100, line]],
    },
  ]);
  const names = { data: arms.map(labelOf), axisLabel: { interval: 0, width: 250, overflow: "truncate" } };
  const dashed = arms.some(({ missing }) => missing > 0) ? "; dashed, the bounds of an unfinished row" : "";
  return figure(`Rate, with its 95% interval${dashed}`, height, {
    xAxis: rateAxis(arms.flatMap(({ ci, bounds }) => ci ?? bounds)),
    yAxis: { type: "category", inverse: true, axisLine: { show: false }, axisTick: { show: false }, ...names },
    series,
  });
}

function costAgainstRate(arms: readonly ArmReport[], height: number): string {
  const points = arms.flatMap(({ rate, cost_per_task: cost, standing }, index) =>
    rate === null || cost === null ? [] : [{ rate, cost, standing, name: String(index + 1) }],
  );
  if (points.length === 0) return "";
  const data = points.map(({ rate, cost, standing, name }) => ({
    name,
    value: [cost, rate * 100],
    itemStyle: { color: COLOURS[standing], opacity: 0.9 },
  }));
  const label = { show: true, formatter: "{b}", color: "white", fontSize: 11, fontWeight: "bold" };
  return figure("Rate against cost a task, in US dollars", height, {
    xAxis: axis("{value}", { scale: true }),
    yAxis: rateAxis(points.map(({ rate }) => rate)),
    series: [{ type: "scatter", symbolSize: 18, label, data }],
  });
}

export function contextChart({ tokens, compactions }: ContextSizes): string {
  if (tokens.length === 0) return "";
  const markLine = {
    symbol: "none",
    label: { show: false },
    lineStyle: { color: AMBER },
    data: compactions.map((step) => ({ xAxis: step + 0.5 })),
  };
  return figure("Input tokens at each step; dashed lines are compactions", 220, {
    xAxis: axis("{value}", { min: 1, max: tokens.length + 1, minInterval: 1, splitLine: { show: false } }),
    yAxis: axis("{value}"),
    series: [{ type: "line", color: INK, markLine, data: tokens.map((size, index) => [index + 1, size]) }],
  });
}
