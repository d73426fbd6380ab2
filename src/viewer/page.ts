// One page serves as the offline report and as `swetrial view`. browser/ is the page, data/ what it is given, live/ the
// server, figures/ the plots, and trial/ a trial's story, which `show` prints too.
/**
 * The one page, which `report --format html` writes to a file and `view` serves.
 * data/ has what the page is given, trial/ tells a journal as a story, figures/ draws, live/ serves,
 * and browser/ is the page itself, which the build bundles. This file makes the offline page.
 */
import { existsSync, mkdirSync, readdirSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { gzipSync } from "node:zlib";
import { Refusal } from "../formats/errors.ts";
import { sha256 } from "../formats/hash.ts";
import type { Report } from "../report/report.ts";
import type { Pack } from "./data/page.ts";
import { pageMarkup } from "./markup.ts";
import { pageData } from "./page-data.ts";
import { finishedIn, readJournalHashes, readStory, withEditsNoted } from "./trial/stories.ts";

/** Small enough to send by mail, and to open at once. */
const MAX_EMBEDDED_BYTES = 15e6;
/** Below the longest string that JavaScript can hold. */
const MAX_PAGE_BYTES = 400e6;
/** Large enough that a search opens few files, and small enough that one trial opens at once. */
const PACK_CHARACTERS = 1e6;
const PACK_FILE = /^[0-9a-f]{16}\.js$/;

/** One page that needs no network. Trials past its size limit go into the folder `OUT.trials`. */
export async function toHtml(report: Report, out: string | undefined): Promise<string> {
  const [packs, embedded, altered]: [Pack[], string[], string[]] = [[], [], []];
  let bytes = 0;
  if (out) removeOldPacks(`${out}.trials`);
  for await (const { paths, base64 } of packedStories(report, (path) => altered.push(path))) {
    const id = sha256(base64).slice(0, 16);
    bytes += base64.length;
    if (!out && bytes > MAX_PAGE_BYTES) throw new Refusal("The trials are too large for one file. Give --out.");
    const file = out && bytes > MAX_EMBEDDED_BYTES ? writeBeside(out, id, base64) : undefined;
    if (!file) embedded.push(`<script type="text/plain" id="${id}">${base64}</script>`);
    packs.push({ id, paths, file });
  }
  const data = pageData(withEditsNoted(report, altered));
  return pageMarkup({ data, packs }, embedded.join("\n"));
}

async function* packedStories({ experiment, rows }: Report, onAltered: (path: string) => void) {
  if (!experiment) return;
  const hashes = readJournalHashes(experiment);
  const trials = finishedIn(rows);
  let pack = { paths: [] as string[], json: "" };
  for (const trial of trials) {
    const { story, intact } = await readStory(experiment, trial, hashes);
    if (!intact) onAltered(story.path);
    pack.paths.push(story.path);
    pack.json += `,${JSON.stringify(story)}`;
    if (pack.json.length < PACK_CHARACTERS && trial !== trials.at(-1)) continue;
    yield { paths: pack.paths, base64: gzipSync(`[${pack.json.slice(1)}]`, { level: 3 }).toString("base64") };
    pack = { paths: [], json: "" };
  }
}

/** A page opened from disk may not fetch a file, but it may load one as a script. */
function writeBeside(out: string, id: string, base64: string): string {
  mkdirSync(`${out}.trials`, { recursive: true });
  writeFileSync(join(`${out}.trials`, `${id}.js`), `document.currentScript.dataset.pack = "${base64}";\n`);
  return `${encodeURIComponent(basename(out))}.trials/${id}.js`;
}

function removeOldPacks(folder: string): void {
  for (const name of existsSync(folder) ? readdirSync(folder) : [])
    if (PACK_FILE.test(name)) rmSync(join(folder, name));
}
