import { once } from "node:events";
import { readdirSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { afterEach, expect, test, vi } from "vitest";
import { sha256 } from "../../src/formats/hash.ts";
import { planToRun } from "../../src/ledger/plan-to-run.ts";
import { loadDataset } from "../../src/tasks/dataset.ts";
import { checkRecord } from "../../src/verify/verify.ts";
import { named } from "../support/cli.ts";
import { exp, inUserFolder, jsonl, refusalOf, rows } from "./support.ts";

const here = inUserFolder();
afterEach(() => vi.unstubAllEnvs());

const ID = "SWE-bench/SWE-bench_Verified";
const [OLD, NEW] = ["a".repeat(40), "b".repeat(40)];
const COMMITS = {
  [OLD]: {
    "README.md": "# Tasks",
    "data/dev-00000-of-00001.jsonl": jsonl(rows(40).slice(38)),
    "data/test-00000-of-00002.jsonl": jsonl(rows(10)),
    "data/test-00001-of-00002.jsonl": jsonl(rows(30).slice(10)),
  },
  [NEW]: { "test.jsonl": jsonl(rows(31)) },
};

async function listen(handler) {
  const server = createServer(handler).listen(0, "127.0.0.1");
  await once(server, "listening");
  return { url: `http://127.0.0.1:${server.address().port}`, close: () => server.close().closeAllConnections() };
}

/** As on the hub, the listing comes in pages, and files come by a redirect to another host. */
async function startHub({ token, damage = (text) => text } = {}) {
  const hub = { main: OLD, requests: 0, tokensAtStore: [], failures: [] };
  const store = await listen((request, response) => {
    hub.tokensAtStore.push(request.headers.authorization);
    const [, commit, path] = request.url.match(/^\/(\w+)\/(.*)/);
    const bytes = Buffer.from(damage(COMMITS[commit][path]));
    if (!request.headers.range) return response.end(bytes);
    const [from, to] = request.headers.range.match(/\d+/g).map(Number);
    response.writeHead(206, { etag: '"x"', "content-range": `bytes ${from}-${to}/${bytes.length}` });
    response.end(bytes.subarray(from, to + 1));
  });
  const api = await listen((request, response) => {
    hub.requests++;
    const failure = hub.failures.shift();
    if (failure) return failure === "reset" ? request.socket.destroy() : response.writeHead(failure).end();
    const url = new URL(request.url, api.url);
    const [, route, revision, path] = url.pathname.match(`datasets/${ID}/(\\w+)/(\\w+)/?(.*)`) ?? [];
    const commit = revision === "main" ? hub.main : revision;
    if (token && request.headers.authorization !== `Bearer ${token}`) return response.writeHead(401).end();
    if (!COMMITS[commit]) return response.writeHead(404).end();
    if (route === "revision") return response.end(JSON.stringify({ sha: commit }));
    if (route === "resolve") return response.writeHead(302, { location: `${store.url}/${commit}/${path}` }).end();
    const files = Object.entries(COMMITS[commit]);
    const page = Number(url.searchParams.get("page"));
    const [file, text] = files[page];
    const size = Buffer.byteLength(text);
    if (files[page + 1]) response.setHeader("link", `<${api.url}${url.pathname}?page=${page + 1}>; rel="next"`);
    response.end(JSON.stringify([{ type: "file", path: file, size, lfs: { oid: sha256(text), size } }]));
  });
  vi.stubEnv("HF_ENDPOINT", `${api.url}/`);
  vi.stubEnv("HF_TOKEN", "");
  vi.stubEnv("NO_PROXY", "127.0.0.1");
  vi.stubEnv("SWETRIAL_CACHE", join(here.folder.path, "cache"));
  hub[Symbol.dispose] = () => [api, store].map((server) => server.close());
  return hub;
}

test("an alias loads every shard of its split, with the same hash as a local copy", async () => {
  using _hub = await startHub();
  const local = await loadDataset(".", { source: "tasks.jsonl" });
  expect((await loadDataset(".", { source: "verified" })).pin).toEqual({
    ...local.pin,
    source: "verified",
    revision: OLD,
  });
  expect((await loadDataset(".", { source: ID, split: "dev" })).pin.tasks).toBe(2);
});

test("a registered experiment keeps its commit, and needs no network once it is cached", async () => {
  using hub = await startHub();
  here.edit({ dataset: { source: "verified" } });
  await exp.register();
  hub.main = NEW;
  const requests = hub.requests;
  expect((await planToRun(named("exp"), "tuning")).plan.dataset).toMatchObject({ revision: OLD, tasks: 30 });
  expect(await checkRecord(named("exp"))).toMatchObject({ problems: [], notes: [] });

  vi.stubEnv("SWETRIAL_CACHE", join(here.folder.path, "another cache"));
  expect(await checkRecord(named("exp"))).toMatchObject({
    problems: [],
    notes: [expect.stringContaining("cannot be read")],
  });
  expect(hub.requests).toBe(requests);
  expect((await planToRun(named("exp"), "tuning")).plan.dataset.revision).toBe(OLD);

  here.edit({ dataset: { source: "verified", revision: NEW } });
  expect(await refusalOf(() => planToRun(named("exp"), "tuning"))).toContain("dataset.tasks: 30 -> 31");
  await exp.amend();
  expect(exp.plan().dataset.revision).toBe(NEW);
});

test("a damaged cache is downloaded again", async () => {
  using _hub = await startHub();
  const { pin } = await loadDataset(".", { source: ID, revision: OLD });
  const shard = readdirSync("cache/datasets").find((file) => file.endsWith(".jsonl"));
  writeFileSync(join("cache/datasets", shard), jsonl(rows(1)));
  expect((await loadDataset(".", { source: ID, revision: OLD })).pin).toEqual(pin);
});

test("a download that does not match the hub's hash is not used", async () => {
  using _hub = await startHub({ damage: (text) => text.replace("gold", "lead") });
  await expect(loadDataset(".", { source: ID })).rejects.toThrow("arrived damaged");
});

test("HF_TOKEN reaches the hub, and not the host that it redirects to", async () => {
  using hub = await startHub({ token: "hf_secret" });
  expect(await refusalOf(() => loadDataset(".", { source: ID }))).toContain("needs HF_TOKEN");
  vi.stubEnv("HF_TOKEN", "hf_secret");
  expect((await loadDataset(".", { source: ID })).pin.tasks).toBe(30);
  expect(new Set(hub.tokensAtStore)).toEqual(new Set([undefined]));
});

test("a wrong id or split, and a hub that is down, each name their fix", async () => {
  using hub = await startHub();
  expect(await refusalOf(() => loadDataset(".", { source: "nobody/nothing" }))).toContain("Check dataset.source");
  expect(await refusalOf(() => loadDataset(".", { source: ID, split: "train" }))).toContain("Set dataset.split");
  hub[Symbol.dispose]();
  await expect(loadDataset(".", { source: ID })).rejects.toThrow(/Could not download .*\n.*a local file/);
});

test("a failure that may pass is tried again, and a rate limit, a gate and a mistyped token are not", async () => {
  using hub = await startHub();
  hub.failures = [503, "reset"];
  expect((await loadDataset(".", { source: ID })).pin.tasks).toBe(30);
  hub.failures = [429];
  await expect(loadDataset(".", { source: ID })).rejects.toThrow("Try again in five minutes");
  hub.failures = [403];
  expect(await refusalOf(() => loadDataset(".", { source: ID }))).toContain("accept its terms");
  vi.stubEnv("HF_TOKEN", "hf_sec\nret");
  expect(await refusalOf(() => loadDataset(".", { source: ID }))).toMatch(/^HF_TOKEN is not a Hugging Face token/);
});
