import { h } from "preact";
import { useContext, useLayoutEffect, useMemo, useRef, useState } from "preact/hooks";
import { COLUMN_WIDTH, type Drawing, FONT_FAMILY, FONT_SIZE, type Paper } from "../figures/drawing.ts";
import { toSvg } from "../figures/svg.ts";
import { Printing } from "./printing.ts";

/** Pixels to a point, which makes the figure's text as large as the page's small text. */
const ZOOM = 1.7;
const PRINTED_WIDTH = 480;
/** Small text is measured coarsely, so it is measured large. */
const ENLARGED = 20;

const canvas = document.createElement("canvas").getContext("2d") as CanvasRenderingContext2D;
canvas.font = `${FONT_SIZE * ENLARGED}px ${FONT_FAMILY}`;
const measure = (text: string) => canvas.measureText(text).width / ENLARGED;

interface Props<Data> {
  /** The name of the file that it is saved as. */
  name: string;
  data: Data;
  draw(data: Data, paper: Paper): Drawing | null;
}

/** Drawn to fit its place, and saved at a column's width, as `plot` draws it. */
export function Figure<Data>({ name, data, draw }: Props<Data>) {
  const place = useRef<HTMLDivElement>(null);
  const [pixels, setPixels] = useState(0);
  const width = useContext(Printing) ? PRINTED_WIDTH : Math.max(COLUMN_WIDTH, Math.round(pixels / ZOOM));
  const drawing = useMemo(() => draw(data, { width, measure, onPage: true }), [data, draw, width]);
  useLayoutEffect(() => {
    const element = place.current;
    if (!element) return;
    setPixels(element.clientWidth);
    const observer = new ResizeObserver(() => element.clientWidth > 0 && setPixels(element.clientWidth));
    observer.observe(element);
    return () => observer.disconnect();
  }, [drawing === null]);
  if (!drawing) return null;
  const save = () => {
    const svg = toSvg(draw(data, { width: COLUMN_WIDTH, measure }) ?? drawing);
    const href = URL.createObjectURL(new Blob([svg], { type: "image/svg+xml" }));
    Object.assign(document.createElement("a"), { href, download: `${name}.svg` }).click();
  };
  return (
    <figure>
      <figcaption>
        {drawing.title}
        <button type="button" class="quiet" onClick={save} aria-label={`Save as SVG: ${drawing.title}`}>
          Save SVG
        </button>
      </figcaption>
      <div ref={place}>
        <svg
          viewBox={`0 0 ${width} ${drawing.height}`}
          role="img"
          aria-label={drawing.title}
          font-family={FONT_FAMILY}
          font-size={FONT_SIZE}
        >
          {drawing.shapes.map(({ tag, attributes, text }) => h(tag as string, attributes, text))}
        </svg>
      </div>
    </figure>
  );
}
