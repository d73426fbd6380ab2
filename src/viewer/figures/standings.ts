import { count, words } from "../../text/figures.ts";
import { type Axis, linearAxis } from "./axes.ts";
import type { KeyEntry, Marker } from "./drawing.ts";

const PLANNED: Marker = { ink: "main", shape: "circle" };
const MARKERS: Record<string, Marker> = {
  post_hoc: { ink: "late", shape: "diamond", hollow: true },
  exploratory: { ink: "main", shape: "circle", hollow: true },
  imported: { ink: "main", shape: "square" },
  reference: { ink: "muted", shape: "square", hollow: true },
};

export function markerOf(standing: string): Marker {
  return MARKERS[standing] ?? PLANNED;
}

export function standingsKey(rows: readonly { standing: string }[]): KeyEntry[] {
  const standings = new Set(rows.map(({ standing }) => standing));
  return [...standings].map((standing) => ({ label: words(standing), marker: markerOf(standing) }));
}

export function rateAxis(rates: readonly number[]): Axis {
  return linearAxis("Tasks resolved (%)", rates, (rate) => count(rate * 100), 0.01);
}
