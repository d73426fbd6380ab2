import { words } from "../figures.ts";
import type { ArmReport } from "../report.ts";
import type { Standing } from "../source.ts";
import type { ContextSizes } from "../trial.ts";
import { escaped } from "./markup.ts";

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
  const whole = escaped(JSON.stringify({ animation: false, grid, ...option }));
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

function labelOf({ name, standing, missing }: ArmReport): string {
  const marks = [standing === "post_hoc" && words(standing), missing > 0 && "unfinished"].filter(Boolean);
  return marks.length > 0 ? `${name} (${marks.join(", ")})` : name;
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
  const names = { data: arms.map(labelOf), axisLabel: { interval: 0, width: 230, overflow: "truncate" } };
  const dashed = arms.some(({ missing }) => missing > 0) ? "; dashed, the bounds of an unfinished row" : "";
  return figure(`Rate, with its 95% interval${dashed}`, height, {
    xAxis: axis("{value}%", { scale: true }),
    yAxis: { type: "category", inverse: true, axisLine: { show: false }, axisTick: { show: false }, ...names },
    series,
  });
}

function costAgainstRate(arms: readonly ArmReport[], height: number): string {
  const data = arms.flatMap((arm) => {
    if (arm.rate === null || arm.cost_per_task === null) return [];
    const itemStyle = { color: COLOURS[arm.standing], opacity: 1 };
    return [{ name: labelOf(arm), value: [arm.cost_per_task, arm.rate * 100], itemStyle }];
  });
  if (data.length === 0) return "";
  const label = { show: true, formatter: "{b}", position: "top", color: "#4a5363", fontSize: 11 };
  const roomy = { scale: true, boundaryGap: ["15%", "15%"] };
  return figure("Cost a task against rate", height, {
    xAxis: axis("$\u200b{value}", roomy),
    yAxis: axis("{value}%", roomy),
    series: [{ type: "scatter", label, labelLayout: { moveOverlap: "shiftY" }, data }],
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
