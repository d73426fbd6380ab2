import { spawn, spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gunzipSync, gzipSync } from "node:zlib";
import { extract, pack } from "tar-stream";
import { until } from "../../rig/until.ts";
import { sha256 } from "../../src/formats/hash.ts";
import { connectDocker } from "../../worker/docker/docker.ts";

export const LAYER_BYTES = 1_000_000;
export const hasRegistry = !spawnSync("docker-registry", ["--version"]).error;
export const UNLESS_SKIPPED = hasRegistry ? "" : " (skipped: docker-registry is not installed)";

const docker = connectDocker();
export const onContainerdStore = String((await docker.info()).DriverStatus).includes("io.containerd.snapshotter");

const EMPTY = { config: { os: "linux", architecture: "amd64", config: {}, history: [] }, layers: [] };

/** A real registry on loopback, into which images are put without the engine. Disposal removes them from the engine. */
export async function startRegistry() {
  const folder = mkdtempSync(join(tmpdir(), "swetrial-registry-"));
  const socketPath = join(folder, "socket");
  const [servers, ids] = [[], []];
  const storage = { filesystem: { rootdirectory: join(folder, "data") } };
  writeFileSync(
    join(folder, "config"),
    JSON.stringify({ version: 0.1, storage, http: { net: "unix", addr: socketPath } }),
  );
  const process = spawn("docker-registry", ["serve", join(folder, "config")], { stdio: "ignore" });

  /** A door to the registry. `intercept` answers a request itself by returning true. */
  async function door(intercept = () => false) {
    const server = createServer(async (incoming, outgoing) => {
      if (await intercept(incoming, outgoing)) return;
      const { url: path, method, headers } = incoming;
      const answer = (reply) => reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers));
      incoming.pipe(request({ socketPath, path, method, headers }, answer).on("error", () => outgoing.destroy()));
    });
    servers.push(server);
    await once(server.listen(0, "127.0.0.1"), "listening");
    return `127.0.0.1:${server.address().port}`;
  }

  const host = await door();
  await until(() => fetch(`http://${host}/v2/`).catch(() => false));

  /** Puts in a new image: `base` with one more layer. */
  async function publish({ path = `task-${randomUUID()}`, architecture, base = EMPTY } = {}) {
    const url = `http://${host}/v2/${path}`;
    const upload = async (mediaType, body) => {
      const digest = `sha256:${sha256(body)}`;
      const { headers } = await fetch(`${url}/blobs/uploads/`, { method: "POST" });
      await fetch(`${headers.get("location")}&digest=${digest}`, { method: "PUT", body });
      return { mediaType: `application/vnd.docker.${mediaType}`, size: body.length, digest };
    };
    const image = await withLayer(base);
    const rootfs = { type: "layers", diff_ids: image.layers.map(({ diffId }) => diffId) };
    const settings = JSON.stringify({ ...image.config, ...(architecture && { architecture }), rootfs });
    const config = await upload("container.image.v1+json", settings);
    const layers = await Promise.all(image.layers.map(({ gzip }) => upload("image.rootfs.diff.tar.gzip", gzip)));
    const mediaType = "application/vnd.docker.distribution.manifest.v2+json";
    const body = JSON.stringify({ schemaVersion: 2, mediaType, config, layers });
    await fetch(`${url}/manifests/latest`, { method: "PUT", body, headers: { "content-type": mediaType } });
    const digest = `sha256:${sha256(body)}`;
    const id = onContainerdStore ? digest : config.digest;
    ids.push(id);
    const name = `${host}/${path}`;
    return { path, name, id, pin: `${name}@${digest}` };
  }

  /** A door that counts pulls as Docker Hub does, by the manifests fetched, and refuses those past `limit`. */
  async function limitedDoor(limit) {
    const state = { limit, pulled: [], refused: 0 };
    state.host = await door(({ method, url }, response) => {
      if (!url.includes("/manifests/")) return false;
      const left = state.limit - state.pulled.length;
      if (Number.isFinite(left)) {
        response
          .setHeader("ratelimit-limit", `${state.limit};w=21600`)
          .setHeader("ratelimit-remaining", `${left};w=21600`);
      }
      if (method !== "GET") return false;
      if (left > 0) return void state.pulled.push(url.split("/")[2]);
      state.refused += 1;
      const errors = [{ code: "TOOMANYREQUESTS", message: "You have reached your pull rate limit." }];
      return response.writeHead(429, { "content-type": "application/json" }).end(JSON.stringify({ errors }));
    });
    return state;
  }

  return {
    host,
    door,
    limitedDoor,
    publish,
    async [Symbol.asyncDispose]() {
      process.kill();
      for (const server of servers) server.close().closeAllConnections();
      for (const id of ids)
        await docker
          .getImage(id)
          .remove({ force: true })
          .catch(() => {});
      rmSync(folder, { recursive: true, force: true });
    },
  };
}

/** `base` with one more layer, which no other image has. */
export async function withLayer(base = EMPTY, bytes = LAYER_BYTES) {
  const archive = pack();
  archive.entry({ name: randomUUID() }, Buffer.alloc(bytes));
  archive.finalize();
  const history = [...base.config.history, { created_by: "A test" }];
  return { config: { ...base.config, history }, layers: [...base.layers, layerOf(await buffer(archive))] };
}

/** One of the engine's images, as a `base`. */
export async function baseOf(name) {
  const files = new Map();
  for await (const entry of (await docker.getImage(name).get()).pipe(extract())) {
    files.set(entry.header.name, await buffer(entry));
  }
  const [{ Config, Layers }] = JSON.parse(files.get("manifest.json"));
  const unpacked = (bytes) => (bytes[0] === 0x1f && bytes[1] === 0x8b ? gunzipSync(bytes) : bytes);
  return { config: JSON.parse(files.get(Config)), layers: Layers.map((file) => layerOf(unpacked(files.get(file)))) };
}

function layerOf(tar) {
  return { diffId: `sha256:${sha256(tar)}`, gzip: gzipSync(tar, { level: 1 }) };
}
