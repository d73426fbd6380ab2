import { spawn, spawnSync } from "node:child_process";
import { randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { createServer, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { gzipSync } from "node:zlib";
import { afterAll, beforeAll, beforeEach, describe, expect, test } from "vitest";
import { until } from "../../rig/until.ts";
import { sha256 } from "../../src/formats/hash.ts";
import { Images } from "../../worker/images/images.ts";
import { formatReference, parseReference, throughMirror } from "../../worker/images/reference.ts";
import { docker, never, setEnv, temporaryFolder } from "../sandbox/support.ts";

const PLATFORM = "linux/amd64";
const LAYER_BYTES = 1_000_000;
const hasRegistry = !spawnSync("docker-registry", ["--version"]).error;
const onContainerdStore = String((await docker.info()).DriverStatus).includes("io.containerd.snapshotter");

test.each([
  ["debian", "docker.io/library/debian:latest", "mirror:5000/hub/library/debian:latest"],
  ["index.docker.io/a/b.c:v1", "docker.io/a/b.c:v1", "mirror:5000/hub/a/b.c:v1"],
  ["localhost:5000/a", "localhost:5000/a:latest", "mirror:5000/hub/a:latest"],
  ["r.example/a/b:v1@sha256:0", "r.example/a/b@sha256:0", "mirror:5000/hub/a/b@sha256:0"],
])("the name %s is read as Docker reads it", (name, full, mirrored) => {
  expect(formatReference(parseReference(name))).toBe(full);
  expect(formatReference(throughMirror(parseReference(name), "https://mirror:5000/hub/"))).toBe(mirrored);
});

describe.skipIf(!hasRegistry)(`images${hasRegistry ? "" : " (skipped: docker-registry is not installed)"}`, () => {
  const folder = mkdtempSync(join(tmpdir(), "swetrial-registry-"));
  const socketPath = join(folder, "socket");
  const servers = [];
  const ids = [];
  const state = { registry: undefined, host: "" };

  /** A door to the registry on loopback. `intercept` answers a request itself by returning true. */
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

  /** Puts a new image of one layer into the registry, without the engine. */
  async function publish(path = `task-${randomUUID()}`, architecture = "amd64") {
    const base = `http://${state.host}/v2/${path}`;
    const upload = async (mediaType, body) => {
      const digest = `sha256:${sha256(body)}`;
      const { headers } = await fetch(`${base}/blobs/uploads/`, { method: "POST" });
      await fetch(`${headers.get("location")}&digest=${digest}`, { method: "PUT", body });
      return { mediaType: `application/vnd.docker.${mediaType}`, size: body.length, digest };
    };
    writeFileSync(join(folder, "file"), randomUUID().padEnd(LAYER_BYTES));
    const tar = await buffer(spawn("tar", ["-cC", folder, "file"]).stdout);
    const rootfs = { type: "layers", diff_ids: [`sha256:${sha256(tar)}`] };
    const config = await upload(
      "container.image.v1+json",
      JSON.stringify({ os: "linux", architecture, rootfs, config: {} }),
    );
    const layers = [await upload("image.rootfs.diff.tar.gzip", gzipSync(tar))];
    const mediaType = "application/vnd.docker.distribution.manifest.v2+json";
    const body = JSON.stringify({ schemaVersion: 2, mediaType, config, layers });
    await fetch(`${base}/manifests/latest`, { method: "PUT", body, headers: { "content-type": mediaType } });
    const digest = `sha256:${sha256(body)}`;
    const id = onContainerdStore ? digest : config.digest;
    ids.push(id);
    const name = `${state.host}/${path}`;
    return { path, name, id, pin: `${name}@${digest}` };
  }

  const isPresent = async ({ id }) => (await docker.listImages()).some(({ Id }) => Id === id);
  const remove = (id) => docker.getImage(id).remove({ force: true });

  async function useOnce(images, name, pin) {
    using image = await images.use(name, pin, PLATFORM, never);
    return { id: image.id, pin: image.pin };
  }

  beforeAll(async () => {
    const storage = { filesystem: { rootdirectory: join(folder, "data") } };
    writeFileSync(
      join(folder, "config"),
      JSON.stringify({ version: 0.1, storage, http: { net: "unix", addr: socketPath } }),
    );
    state.registry = spawn("docker-registry", ["serve", join(folder, "config")], { stdio: "ignore" });
    state.host = await door();
    await until(() => fetch(`http://${state.host}/v2/`).catch(() => false));
  });

  beforeEach(() => setEnv({ SWETRIAL_CACHE: temporaryFolder(), DOCKER_CONFIG: temporaryFolder() }));

  afterAll(async () => {
    state.registry.kill();
    for (const server of servers) server.close().closeAllConnections();
    await Promise.allSettled(ids.map(remove));
    rmSync(folder, { recursive: true, force: true });
  });

  test("a pin holds when :latest moves, and one that is gone names the fix", async () => {
    const first = await publish();
    const images = new Images(docker);
    expect(await useOnce(images, first.name)).toEqual({ id: first.id, pin: first.pin });
    await remove(first.id);
    const second = await publish(first.path);
    expect(await useOnce(images, first.name)).toEqual({ id: second.id, pin: second.pin });
    expect(await useOnce(images, first.name, first.pin)).toEqual({ id: first.id, pin: first.pin });
    for (const gone of [`${first.name}@sha256:${sha256("gone")}`, `sha256:${sha256("gone")}`]) {
      await expect(useOnce(images, first.name, gone)).rejects.toThrow(/amend NAME --repin/);
    }
  });

  test("an image from no registry is pinned by its id", async () => {
    const { name, id } = await publish();
    await useOnce(new Images(docker), name);
    await docker.getImage(id).tag({ repo: `${name}-built-here` });
    const pin = onContainerdStore ? `${name}-built-here@${id}` : id;
    expect(await useOnce(new Images(docker), `${name}-built-here`)).toEqual({ id, pin });
    await docker.getImage(`${name}-built-here`).remove();
    expect(await useOnce(new Images(docker), `${name}-built-here`, pin)).toEqual({ id, pin });
    expect(await useOnce(new Images(docker), name, id)).toEqual({ id, pin: id });
  });

  test("a mirror takes the registry's place and gives the same pin", async () => {
    const { path, id, pin } = await publish();
    const asked = [];
    const origin = await door(({ url }) => void asked.push(url));
    const images = new Images(docker, { mirror: state.host });
    const expected = { id, pin: pin.replace(state.host, origin) };
    expect(await useOnce(images, `${origin}/${path}`)).toEqual(expected);
    await remove(id);
    expect(await useOnce(images, `${origin}/${path}`, expected.pin)).toEqual(expected);
    expect(asked).toEqual([]);
    await remove(id);
    expect(await useOnce(new Images(docker), `${origin}/${path}`)).toEqual(expected);
  });

  test("a missing image, another platform and an error inside the pull's stream are reported", async () => {
    const images = new Images(docker);
    await expect(useOnce(images, `${state.host}/absent`)).rejects.toThrow(/Cannot pull .*absent.*not found/);
    await expect(useOnce(images, (await publish(undefined, "arm64")).name)).rejects.toThrow(/linux\/arm64/);
    const corrupt = await door(({ url }, response) => url.includes("/blobs/") && response.end("corrupt"));
    await expect(useOnce(images, `${corrupt}/${(await publish()).path}`)).rejects.toThrow(
      onContainerdStore ? /Cannot pull .*short read/ : /Cannot pull .*verification/,
    );
  });

  test.each(["auths", "credsStore"])("the user's credentials are used, from %s", async (kind) => {
    const { path, id } = await publish();
    const auth = btoa("user:pass:word");
    const host = await door(
      ({ headers }, response) =>
        headers.authorization !== `Basic ${auth}` &&
        response.writeHead(401, { "www-authenticate": 'Basic realm="r"' }).end(),
    );
    await expect(useOnce(new Images(docker), `${host}/${path}`)).rejects.toThrow(/docker login/);
    const home = process.env.DOCKER_CONFIG;
    const helper = `#!/bin/sh\n[ "$(cat)" = ${host} ] && echo '{"Username": "user", "Secret": "pass:word"}'`;
    writeFileSync(join(home, "docker-credential-test"), helper, { mode: 0o755 });
    writeFileSync(
      join(home, "config.json"),
      JSON.stringify({ [kind]: kind === "auths" ? { [host]: { auth } } : "test" }),
    );
    setEnv({ PATH: `${home}:${process.env.PATH}` });
    expect(await useOnce(new Images(docker), `${host}/${path}`)).toMatchObject({ id });
  });

  test("pulls ahead are bounded, leave room for one that is needed, and do not hold up an abort", async () => {
    const [needed, ...ahead] = [await publish(), await publish(), await publish(), await publish()];
    const [waiting, gate] = [new Set(), new AbortController()];
    const slow = await door(async ({ url }) => {
      if (!url.includes("/manifests/") || gate.signal.aborted) return;
      waiting.add(url.split("/")[2]);
      await once(gate.signal, "abort");
    });
    const images = new Images(docker);
    for (const { path } of ahead) images.prefetch(`${slow}/${path}`, undefined, PLATFORM);
    await until(() => waiting.size === 2);
    await useOnce(images, needed.name);
    const aborted = images.use(`${slow}/${ahead[0].path}`, undefined, PLATFORM, AbortSignal.timeout(50));
    await expect(aborted).rejects.toMatchObject({ name: "TimeoutError" });
    expect(waiting.size).toBe(2);
    gate.abort();
    await until(async () => (await Promise.all(ahead.map(isPresent))).every(Boolean));
  });

  test("the budget removes the image used longest ago, after a restart too, but none in use or the user's", async () => {
    const all = [await publish(), await publish(), await publish(), await publish(), await publish()];
    const [users, held, recent, old, next] = all;
    await buffer(await docker.pull(users.name));
    const restart = () => new Images(docker, { diskBudgetGb: (3.5 * LAYER_BYTES) / 1e9 });
    await useOnce(restart(), users.name);
    using _ = await restart().use(held.name, undefined, PLATFORM, never);
    for (const image of [recent, old, recent, next]) await useOnce(restart(), image.name, image.pin);
    expect(await Promise.all(all.map(isPresent))).toEqual([true, true, true, false, true]);
  });
});
