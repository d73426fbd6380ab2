import { type Drawing, FONT_FAMILY, FONT_SIZE, FOREIGN, rounded } from "./drawing.ts";

/** Safe between tags and in a quoted attribute, in HTML and in XML. */
export function escaped(text: string): string {
  return text
    .replace(/[&<>"']/g, (character) => `&#${character.charCodeAt(0)};`)
    .replace(/[\p{Surrogate}\ufffe\uffff]/gu, "\ufffd");
}

/** A file that needs no style sheet, script or font of ours. */
export function toSvg({ title, width, height, shapes, measure }: Drawing): string {
  const elements = shapes.map(({ tag, attributes, text = "" }) => {
    // A reader who lacks the font gets another, which may be wider and would be cut off. Foreign letters have room to spare.
    const fitted =
      text && !text.match(FOREIGN) ? { textLength: rounded(measure(text)), lengthAdjust: "spacingAndGlyphs" } : {};
    const written = Object.entries({ ...attributes, ...fitted }).map(([name, value]) => ` ${name}="${value}"`);
    return `<${tag}${written.join("")}>${escaped(text)}</${tag}>`;
  });
  const size = `width="${width}pt" height="${rounded(height)}pt" viewBox="0 0 ${width} ${rounded(height)}"`;
  return `<svg xmlns="http://www.w3.org/2000/svg" ${size} role="img" font-family="${FONT_FAMILY}" font-size="${FONT_SIZE}">
<title>${escaped(title)}</title>
<rect width="${width}" height="${rounded(height)}" fill="#ffffff"/>
${elements.join("\n")}
</svg>
`;
}
