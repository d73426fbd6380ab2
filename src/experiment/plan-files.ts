import { isUtf8 } from "node:buffer";
import { existsSync, readdirSync, readFileSync, realpathSync, statSync } from "node:fs";
import { join, relative, sep } from "node:path";
import { findNamedFile, leadsOutside } from "../formats/experiment.ts";
import { byCodePoint } from "../formats/hash.ts";
import { findSecret } from "./secrets.ts";

// Reads the files that an experiment names. Their contents are published with the plan, and the experiment may be
// someone else's, so only what plainly belongs to the project is read.

const FILE_MEGABYTES = 1;
const FOLDER_MEGABYTES = 2;
const FOLDER_ENTRIES = 500;
/** Made by programs, not by the author. They come and go, and would change the plan. */
const LITTER = ["__pycache__", ".DS_Store"];

/** A path as the experiment file gives it. */
export interface Mention {
  /** The project's folder. */
  root: string;
  path: string;
  /** An error that points at the line with the path. */
  refusal(problem: string): Error;
}

/** One file of a folder. Text has `\n` for its line ends; anything else is in base64. */
type FolderFile = { text: string } | { base64: string };

/** The real path of a file or folder inside the project. */
function findInProject(mention: Mention): string {
  const { root, path } = mention;
  const found = findNamedFile(root, path.replaceAll("\\", "/"));
  if (!found) throw mention.refusal(`names ${path}, which is neither in the project's folder nor in experiments/`);
  return checkPlace(mention, found);
}

/** A text file's contents, with `\n` for its line ends and no byte order mark. */
export function readPlanText(mention: Mention): string {
  const file = readFile(mention, findInProject(mention), FILE_MEGABYTES);
  if ("text" in file) return file.text;
  throw mention.refusal(`names ${mention.path}, which is not UTF-8 text. Save it as UTF-8`);
}

/** Every file below a folder, by its path from there. */
export function readPlanFolder(mention: Mention): Record<string, FolderFile> {
  const top = findInProject(mention);
  if (!statSync(top).isDirectory()) throw mention.refusal(`names ${mention.path}, which is not a folder`);
  const tooLarge = (limit: string) => mention.refusal(`names ${mention.path}, which is over the limit of ${limit}`);
  const files: [string, FolderFile][] = [];
  const namesIn = (folder: string) => readdirSync(folder).filter((name) => !LITTER.includes(name));
  // The list grows as folders are met. Its limit also ends a loop of links.
  const names = namesIn(top);
  let bytes = 0;
  for (const name of names) {
    if (names.length > FOLDER_ENTRIES) throw tooLarge(`${FOLDER_ENTRIES} files and folders`);
    const inner = { ...mention, path: join(mention.path, name) };
    if (!existsSync(join(top, name))) throw mention.refusal(`names ${inner.path}, which is a broken link`);
    const real = checkPlace(inner, join(top, name));
    const stats = statSync(real);
    if (stats.isDirectory()) {
      names.push(...namesIn(real).map((child) => `${name}/${child}`));
      continue;
    }
    bytes += stats.size;
    if (bytes > FOLDER_MEGABYTES * 1e6) throw tooLarge(`${FOLDER_MEGABYTES} MB`);
    files.push([name, readFile(inner, real, FOLDER_MEGABYTES)]);
  }
  return Object.fromEntries(files.sort(([a], [b]) => byCodePoint(a, b)));
}

export function lineAt(text: string, offset: number): number {
  return text.slice(0, offset).split("\n").length;
}

/** Gives the path with its links followed. */
function checkPlace({ root, path, refusal }: Mention, found: string): string {
  const real = realpathSync(found);
  const fromRoot = relative(realpathSync(root), real);
  if (leadsOutside(root, found)) {
    throw refusal(`names ${path}, which leads outside the project's folder. Copy it into the project`);
  }
  const parts = [...fromRoot.split(sep), ...relative(root, found).split(sep)];
  const hidden = parts.find((part) => part.startsWith(".") && part !== "..");
  if (hidden) {
    throw refusal(`names ${path}, but a dotfile such as ${hidden} is never published with a plan. Move or rename it`);
  }
  return real;
}

function readFile({ path, refusal }: Mention, real: string, megabytes: number): FolderFile {
  const stats = statSync(real);
  if (!stats.isFile()) throw refusal(`names ${path}, which is not a file`);
  if (stats.size > megabytes * 1e6) throw refusal(`names ${path}, which is over the limit of ${megabytes} MB`);
  const bytes = readFileSync(real);
  const text = new TextDecoder().decode(bytes).replace(/\r\n?/g, "\n");
  const secret = findSecret(text);
  if (secret) {
    const place = `${path}:${lineAt(text, secret.offset)}`;
    throw refusal(`would publish ${secret.what} with the plan. Take it out of ${place}`);
  }
  return isUtf8(bytes) && !bytes.includes(0) ? { text } : { base64: bytes.toString("base64") };
}
