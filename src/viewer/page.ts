// The one page, which `report --format html` writes to a file and `view` serves. This file makes the offline page.
// browser/ is the page itself, data/ what it is given, live/ the server, and figures/ the plots. trial/ tells a journal
// as a story, which `show` prints too.

import { existsSync, mkdirSync, readdirSync, rmdirSync, rmSync, writeFileSync } from "node:fs";
import { basename, join } from "node:path";
import { promisify } from "node:util";
import { gzip } from "node:zlib";
import { Refusal } from "../formats/errors.ts";
import { sha256 } from "../formats/hash.ts";
import { sum } from "../formats/numbers.ts";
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
const PACK_BYTES = 1e6;
/** Compression is half the work. Node's other threads do it, while this one reads the next journals. */
const PACKS_AHEAD = 4;
const PACK_FILE = /^[0-9a-f]{16}\.js$/;

/** Some trials' stories, each as a line of JSON. */
interface Batch {
  paths: string[];
  lines: Buffer[];
}

/** One page that needs no network. Trials past its size limit go into the folder `OUT.trials`. */
export async function toHtml(report: Report, out: string | undefined): Promise<string> {
  const packs: Pack[] = [];
  const embedded: string[] = [];
  const altered: string[] = [];
  let bytes = 0;
  if (out) removeOldPacks(`${out}.trials`);
  for await (const { paths, gzipped } of compressed(storyBatches(report, (path) => altered.push(path)))) {
    const id = sha256(gzipped).slice(0, 16);
    const base64 = gzipped.toString("base64");
    bytes += base64.length;
    if (!out && bytes > MAX_PAGE_BYTES) throw new Refusal("The trials are too large for one file. Give --out.");
    const file = out && bytes > MAX_EMBEDDED_BYTES ? writeBeside(out, id, base64) : undefined;
    if (!file) embedded.push(`<script type="text/plain" id="${id}">${base64}</script>`);
    packs.push({ id, paths, file });
  }
  const data = pageData(withEditsNoted(report, altered));
  return pageMarkup({ data, packs }, embedded.join("\n"));
}

async function* storyBatches({ experiment, rows }: Report, onAltered: (path: string) => void): AsyncGenerator<Batch> {
  if (!experiment) return;
  const hashes = readJournalHashes(experiment);
  let batch: Batch = { paths: [], lines: [] };
  for (const trial of finishedIn(rows)) {
    const { story, intact } = await readStory(experiment, trial, hashes);
    if (!intact) onAltered(story.path);
    batch.paths.push(story.path);
    batch.lines.push(Buffer.from(`${JSON.stringify(story)}\n`));
    if (sum(batch.lines.map(({ length }) => length)) < PACK_BYTES) continue;
    yield batch;
    batch = { paths: [], lines: [] };
  }
  if (batch.paths.length > 0) yield batch;
}

async function* compressed(batches: AsyncIterable<Batch>) {
  const underWay: ReturnType<typeof compress>[] = [];
  for await (const batch of batches) {
    underWay.push(compress(batch));
    if (underWay.length > PACKS_AHEAD) yield* underWay.splice(0, 1);
  }
  yield* underWay;
}

async function compress({ paths, lines }: Batch) {
  const text = Buffer.concat(lines);
  // With a smaller chunk, zlib's thread would stop at each one until this busy thread had taken it.
  return { paths, gzipped: await promisify(gzip)(text, { level: 1, chunkSize: text.length }) };
}

/** A page opened from disk may not fetch a file, but it may load one as a script. */
function writeBeside(out: string, id: string, base64: string): string {
  mkdirSync(`${out}.trials`, { recursive: true });
  writeFileSync(join(`${out}.trials`, `${id}.js`), `document.currentScript.dataset.pack = "${base64}";\n`);
  return `${encodeURIComponent(basename(out))}.trials/${id}.js`;
}

/** Any other file in the folder is the user's, and stays. */
function removeOldPacks(folder: string): void {
  if (!existsSync(folder)) return;
  const names = readdirSync(folder);
  const packs = names.filter((name) => PACK_FILE.test(name));
  for (const name of packs) rmSync(join(folder, name));
  if (packs.length === names.length) rmdirSync(folder);
}
