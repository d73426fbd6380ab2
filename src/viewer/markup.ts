import { readFileSync } from "node:fs";
import { sha256 } from "../formats/hash.ts";
import { packagePath } from "../formats/installation.ts";
import { plainLine } from "../text/terminal-text.ts";
import type { PageStart } from "./data/page.ts";
import { escaped } from "./figures/svg.ts";

/** The page. `packs` are elements to put after its script, where they do not hold up the first screen. */
export function pageMarkup(start: PageStart, packs = ""): string {
  const bundled = (file: string) => readFileSync(packagePath("dist/src/viewer/bundle", file), "utf8");
  const script = bundled("main.js");
  const hash = `'sha256-${Buffer.from(sha256(script), "hex").toString("base64")}'`;
  const sources = "live" in start ? `script-src ${hash}; connect-src 'self'` : `script-src ${hash} 'self' file:`;
  return `<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; img-src data:; base-uri 'none'; form-action 'none'; ${sources}">
<link rel="icon" href="data:,">
<title>${escaped(plainLine(start.data.title))}</title>
<style>${bundled("main.css")}</style>
</head>
<body>
<noscript>This page needs JavaScript. The same tables come from: swetrial report NAME --format md</noscript>
<div id="app"></div>
<script type="application/json" id="start">${JSON.stringify(start).replaceAll("<", "\\u003c")}</script>
<script>${script}</script>
${packs}
</body>
</html>
`;
}
