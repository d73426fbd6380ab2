// Each figure is drawn once, as plain shapes, which the page, an SVG file and a PDF then render. Only pdf.ts needs Node.
// Lengths are in points. Whatever colour tells apart, shape or dashes do too, so a figure also reads in grey.

import { plainLine } from "../../text/terminal-text.ts";

/** One column of a two-column paper: 3.3 inches. */
export const COLUMN_WIDTH = 240;
export const FONT_FAMILY = "Arimo, Arial, Helvetica, 'Liberation Sans', sans-serif";
export const FONT_SIZE = 7;
export const LINE_HEIGHT = 9;
export const PADDING = 3;

/** What the figures' font has no letter for: all but Latin, Greek, Cyrillic and common signs. */
export const FOREIGN =
  /[^\u0020-\u0513\u1e00-\u1ffe\u2010-\u2022\u2026\u20ac\u2122\u2190-\u2195\u2212\u2248\u2264\u2265]/gu;

/** On paper. The page's style sheet has its own colour for each. */
const INKS = { ink: "#1b2230", muted: "#566070", faint: "#a9b1bd", rule: "#e1e5ec", main: "#1a56b0", late: "#a85400" };
type Ink = keyof typeof INKS;

export type Point = readonly [x: number, y: number];

export interface Stroke {
  ink: Ink;
  width?: number;
  dashes?: string;
}

export interface Marker {
  ink: Ink;
  shape: "circle" | "diamond" | "square";
  hollow?: boolean;
}

export interface KeyEntry {
  label: string;
  marker?: Marker;
  stroke?: Stroke;
}

interface Shape {
  tag: "text" | "path";
  attributes: Record<string, string | number>;
  text?: string;
}

export interface Paper {
  width: number;
  /** The width of a text at `FONT_SIZE`. */
  measure(text: string): number;
  /** The figure is on the page, which gives the caveats itself. */
  onPage?: boolean;
}

const OUTLINES: Record<Marker["shape"], string> = {
  circle: "m-2.3 0a2.3 2.3 0 1 0 4.6 0a2.3 2.3 0 1 0 -4.6 0z",
  diamond: "m-2.9 0l2.9 -2.9l2.9 2.9l-2.9 2.9z",
  square: "m-2 -2h4v4h-4z",
};

export const rounded = (length: number) => Math.round(length * 100) / 100;

/** A figure that is filled from the top down, and is as tall as what is put on it. */
export class Drawing {
  readonly title: string;
  readonly width: number;
  readonly measure: Paper["measure"];
  readonly shapes: Shape[] = [];
  readonly #caveats: readonly string[];
  height = PADDING;

  constructor(title: string, caveats: readonly string[], { width, measure, onPage }: Paper) {
    this.#caveats = onPage ? [] : caveats;
    this.title = title;
    this.width = width;
    this.measure = (text) => measure(plainLine(text));
  }

  /** `y` is the middle of the line of text. */
  text([x, y]: Point, text: string, anchor: "start" | "middle" | "end" = "start", ink: Ink = "ink"): void {
    const place = { x: rounded(x), y: rounded(y + FONT_SIZE * 0.35), "text-anchor": anchor };
    const attributes = { ...place, fill: INKS[ink], class: `fill-${ink}` };
    this.shapes.push({ tag: "text", attributes, text: plainLine(text) });
  }

  line(points: readonly Point[], { ink, width = 0.8, dashes }: Stroke): void {
    const d = `M${points.map((point) => point.map(rounded).join(" ")).join("L")}`;
    const style = { stroke: INKS[ink], "stroke-width": width, ...(dashes && { "stroke-dasharray": dashes }) };
    const attributes = { d, fill: "none", ...style, "stroke-linejoin": "round", class: `stroke-${ink}` };
    this.shapes.push({ tag: "path", attributes });
  }

  marker([x, y]: Point, { ink, shape, hollow }: Marker): void {
    const style = { fill: hollow ? "#ffffff" : INKS[ink], stroke: INKS[ink], "stroke-width": 0.9 };
    const classes = `stroke-${ink} fill-${hollow ? "paper" : ink}`;
    const d = `M${rounded(x)} ${rounded(y)}${OUTLINES[shape]}`;
    this.shapes.push({ tag: "path", attributes: { d, ...style, class: classes } });
  }

  /** Adds text below all else, on as many lines as it takes. */
  paragraph(text: string, ink: Ink = "ink", left = PADDING): void {
    for (const line of this.#wrapped(text, this.width - PADDING - left)) {
      this.text([left, this.height + LINE_HEIGHT / 2], line, "start", ink);
      this.height += LINE_HEIGHT;
    }
  }

  /** Adds the key and the notes that let the figure stand alone, and ends it. */
  finish(key: readonly KeyEntry[], notes: readonly string[]): this {
    let x = PADDING;
    this.height += 2;
    for (const { label, marker, stroke } of key) {
      const sample = stroke ? 12 : 6;
      const width = sample + 3 + this.measure(label);
      if (x > PADDING && x + width > this.width - PADDING) [x, this.height] = [PADDING, this.height + LINE_HEIGHT];
      const y = this.height + LINE_HEIGHT / 2;
      if (stroke) this.line(across(x, x + sample, y), stroke);
      if (marker) this.marker([x + sample / 2, y], marker);
      this.text([x + sample + 3, y], label, "start", "muted");
      x += width + 9;
    }
    if (key.length > 0) this.height += LINE_HEIGHT + 1;
    for (const note of [...notes, ...this.#caveats]) this.paragraph(note, "muted");
    this.height += PADDING;
    return this;
  }

  /** Breaks after a space, or else after punctuation, or else anywhere, so that nothing is cut off. */
  #wrapped(text: string, width: number): string[] {
    const ifTooWide = (split: (piece: string) => string[]) => (piece: string) =>
      this.measure(piece) <= width ? [piece] : split(piece);
    const pieces = [text]
      .flatMap(ifTooWide((piece) => piece.split(/(?<= )/)))
      .flatMap(ifTooWide((piece) => piece.split(/(?<=[-_/,])/)))
      .flatMap(ifTooWide((piece) => [...piece]));
    const lines: string[] = [];
    for (const piece of pieces) {
      const last = lines.at(-1);
      if (last !== undefined && this.measure((last + piece).trimEnd()) <= width) lines[lines.length - 1] += piece;
      else lines.push(piece);
    }
    return lines.map((line) => line.trimEnd());
  }
}

export function across(from: number, to: number, y: number): Point[] {
  return [from, to].map((x) => [x, y]);
}

export function down(x: number, from: number, to: number): Point[] {
  return [from, to].map((y) => [x, y]);
}
