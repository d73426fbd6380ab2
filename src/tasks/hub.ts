import { existsSync, mkdirSync, readFileSync } from "node:fs";
import { extname, join } from "node:path";
import { setTimeout as sleep } from "node:timers/promises";
import type { ListFileEntry } from "@huggingface/hub";
import writeFileAtomic from "write-file-atomic";
import { z } from "zod";
import type { DatasetRequest } from "../formats/draw.ts";
import { messageOf, Refusal } from "../formats/errors.ts";
import { byCodePoint, hashValue, sha256 } from "../formats/hash.ts";
import { cachePath } from "../formats/installation.ts";
import { MAX_MEGABYTES } from "./dataset-rows.ts";

const ALIASES = new Map([
  ["verified", "SWE-bench/SWE-bench_Verified"],
  ["lite", "SWE-bench/SWE-bench_Lite"],
  ["full", "SWE-bench/SWE-bench"],
  ["multilingual", "SWE-bench/SWE-bench_Multilingual"],
]);
const HUB_ID = /^\w[\w.-]*\/\w[\w.-]*$/;
const COMMIT = /^[0-9a-f]{40}$/;
const RETRY_AFTER_MS = [500, 2000];

/** The cached files of one split at one commit, each named by its SHA-256. */
const Listing = z.array(z.string().regex(/^[0-9a-f]{64}\.\w+$/));

/** A dataset's files on this machine. */
export interface DatasetFiles {
  revision: string | null;
  files: string[];
}

/** Gives a split's files in the cache. A commit that is already there needs no network. */
export async function fetchDataset(request: DatasetRequest): Promise<DatasetFiles> {
  const [id, revision, split] = locate(request);
  if (!HUB_ID.test(id)) {
    const aliases = [...ALIASES.keys()].join(", ");
    throw new Refusal(`The dataset ${id} is not one of ${aliases}, a Hugging Face id, or a Parquet or JSON(L) file.`);
  }
  for (let retries = 0; ; retries++) {
    try {
      return cached(id, revision, split) ?? (await download(id, revision, split));
    } catch (error) {
      if (!isTransient(error) || retries === RETRY_AFTER_MS.length) throw explain(error, `${id} at ${revision}`);
      await sleep(RETRY_AFTER_MS[retries]);
    }
  }
}

export function cachedDataset(request: DatasetRequest): DatasetFiles | undefined {
  return cached(...locate(request));
}

function locate({ source, revision, split }: DatasetRequest): [id: string, revision: string, split: string] {
  return [ALIASES.get(source.toLowerCase()) ?? source, revision ?? "main", split ?? "test"];
}

function listingPath(id: string, commit: string, split: string): string {
  return cachePath("datasets", `${hashValue([id, commit, split])}.listing`);
}

function cached(id: string, revision: string, split: string): DatasetFiles | undefined {
  const path = listingPath(id, revision, split);
  const names = existsSync(path) ? Listing.safeParse(readFileSync(path, "utf8").split("\n")).data : undefined;
  const intact = names?.every((name) => {
    const file = cachePath("datasets", name);
    return existsSync(file) && name.startsWith(sha256(readFileSync(file)));
  });
  return names && intact ? { revision, files: names.map((name) => cachePath("datasets", name)) } : undefined;
}

async function download(id: string, revision: string, split: string): Promise<DatasetFiles> {
  const accessToken = process.env.HF_TOKEN?.trim() || undefined;
  if (accessToken && !/^hf_[!-~]+$/.test(accessToken)) {
    throw new Refusal("HF_TOKEN is not a Hugging Face token, which starts with hf_. Correct or unset it.");
  }
  const [hub, undici] = await Promise.all([import("@huggingface/hub"), import("undici")]);
  const dispatcher = new undici.EnvHttpProxyAgent({ headersTimeout: 60_000, bodyTimeout: 60_000 });
  const access = {
    hubUrl: process.env.HF_ENDPOINT?.replace(/\/+$/, "") || undefined,
    accessToken,
    fetch: ((url: string, init: object) => undici.fetch(url, { ...init, dispatcher })) as unknown as typeof fetch,
  };
  const commit = COMMIT.test(revision)
    ? revision
    : (await hub.datasetInfo({ ...access, name: id, revision, additionalFields: ["sha"] })).sha;
  if (!COMMIT.test(commit)) throw new Error("the hub named no commit");
  const known = cached(id, commit, split);
  if (known) return known;

  const where = { ...access, repo: { type: "dataset", name: id }, revision: commit } as const;
  const entries = [];
  for await (const entry of hub.listFiles({ ...where, recursive: true })) entries.push(entry);
  const folder = cachePath("datasets");
  mkdirSync(folder, { recursive: true });
  const names = [];
  for (const { path, size, lfs } of shardsOf(entries, id, split)) {
    const blob = await hub.downloadFile({ ...where, path, xet: false });
    if (blob?.size !== size) throw new Error(`${path} is not as the hub lists it`);
    const bytes = Buffer.from(await blob.arrayBuffer());
    const digest = sha256(bytes);
    if (bytes.length !== size || (lfs && lfs.oid !== digest)) throw new Error(`${path} arrived damaged`);
    names.push(digest + extname(path));
    await writeFileAtomic(join(folder, digest + extname(path)), bytes);
  }
  await writeFileAtomic(listingPath(id, commit, split), names.join("\n"));
  return { revision: commit, files: names.map((name) => join(folder, name)) };
}

/** Finds `data/test-00000-of-00002.parquet`, `test.jsonl`, `default/test/0000.parquet` and their like. */
function shardsOf(entries: ListFileEntry[], id: string, split: string): ListFileEntry[] {
  const ofSplit = entries.filter(({ type, path }) => {
    const parts = path.replace(/(-\d+-of-\d+(-\w+)?)?\.\w+$/, "").split("/");
    return type === "file" && parts.slice(-2).includes(split);
  });
  const shards = [".parquet", ".jsonl", ".json"]
    .map((format) => ofSplit.filter(({ path }) => extname(path) === format))
    .find((files) => files.length > 0);
  if (!shards) throw new Refusal(`${id} has no Parquet or JSON(L) file of the split ${split}. Set dataset.split.`);
  if (new Set(shards.map(({ path }) => join(path, ".."))).size > 1) {
    throw new Refusal(`${id} has the split ${split} in several folders. Download the one you mean and give its path.`);
  }
  if (shards.reduce((sum, { size }) => sum + size, 0) > MAX_MEGABYTES * 1e6) {
    throw new Refusal(`${id} is over the limit of ${MAX_MEGABYTES} MB.`);
  }
  return shards.sort((a, b) => byCodePoint(a.path, b.path));
}

/** The client's errors have a status; those of the network have a cause. */
type HubError = { statusCode?: number; cause?: { code?: string } };

/** The hub's client has no retries of its own. */
function isTransient(error: unknown): boolean {
  const { statusCode = 0, cause } = error as HubError;
  return statusCode >= 500 || ["ECONNRESET", "EAI_AGAIN", "UND_ERR_SOCKET"].includes(cause?.code ?? "");
}

const REFUSED: Record<number, string> = {
  401: "Check dataset.source. A private or gated dataset needs HF_TOKEN; if that is set, check that it has not expired.",
  403: "If the dataset is gated, accept its terms on its page, and use an HF_TOKEN that may read gated datasets.",
  404: "Check dataset.source and dataset.revision.",
};

function explain(error: unknown, dataset: string): Error {
  if (error instanceof Refusal) return error;
  const { statusCode = 0, cause } = error as HubError;
  const refused = REFUSED[statusCode];
  if (refused) return new Refusal(`Hugging Face does not give ${dataset} (HTTP ${statusCode}).\n${refused}`);
  // Where a host has several addresses, Node's error has a code and no message.
  const reason = statusCode ? `HTTP ${statusCode}` : messageOf(cause ?? error) || cause?.code;
  const fix =
    statusCode === 429
      ? "That is its rate limit. Try again in five minutes, or set HF_TOKEN, which has a limit of its own."
      : "Try again, set HF_ENDPOINT to a mirror, or give the path of a local file as dataset.source.";
  return new Error(`Could not download ${dataset} from Hugging Face (${reason}).\n${fix}`);
}
