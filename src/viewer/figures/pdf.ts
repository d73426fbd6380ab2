import { createRequire } from "node:module";
import { buffer } from "node:stream/consumers";
import PDFDocument from "pdfkit";
import drawSvg from "svg-to-pdfkit";
import { Refusal } from "../../formats/errors.ts";
import { COLUMN_WIDTH, type Drawing, FONT_SIZE, FOREIGN, type Paper } from "./drawing.ts";
import { toSvg } from "./svg.ts";

/** Publishers want every font embedded. This one has Arial's widths, so an SVG is laid out right with either. */
const FONT = createRequire(import.meta.url).resolve("@expo-google-fonts/arimo/400Regular/Arimo_400Regular.ttf");

export function columnOfPaper(): Paper {
  const ruler = new PDFDocument({ font: FONT }).fontSize(FONT_SIZE);
  // Whatever font a reader has for a foreign letter, it is no wider than this.
  return { width: COLUMN_WIDTH, measure: (text) => ruler.widthOfString(text.replace(FOREIGN, "00.")) };
}

/** One page, of the figure's own size. The same figure gives the same bytes. */
export function toPdf(drawing: Drawing): Promise<Uint8Array> {
  const { title, width, height, shapes } = drawing;
  const [foreign] = shapes.flatMap(({ text }) => text?.match(FOREIGN) ?? []);
  if (foreign) throw new Refusal(`The PDF's font has no "${foreign}". Write an SVG, which uses the reader's fonts.`);
  const info = { Title: title, Creator: "swetrial", CreationDate: new Date(0) };
  const document = new PDFDocument({ size: [width, height], margin: 0, font: FONT, info });
  drawSvg(document, toSvg(drawing), 0, 0, { width, height, fontCallback: () => FONT });
  document.end();
  return buffer(document);
}
