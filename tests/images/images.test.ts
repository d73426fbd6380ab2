import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { buffer } from "node:stream/consumers";
import { afterAll, beforeEach, describe, expect, test } from "vitest";
import { until } from "../../rig/until.ts";
import { sha256 } from "../../src/formats/hash.ts";
import { allowanceFor } from "../../worker/images/allowance.ts";
import { forecastImages } from "../../worker/images/forecast.ts";
import { Images } from "../../worker/images/images.ts";
import { formatReference, parseReference, throughMirror } from "../../worker/images/reference.ts";
import { docker, never, setEnv, temporaryFolder } from "../sandbox/support.ts";
import { hasRegistry, LAYER_BYTES, onContainerdStore, startRegistry, UNLESS_SKIPPED } from "./registry.ts";

const PLATFORM = "linux/amd64";

test.each([
  ["debian", "docker.io/library/debian:latest", "mirror:5000/hub/library/debian:latest"],
  ["index.docker.io/a/b.c:v1", "docker.io/a/b.c:v1", "mirror:5000/hub/a/b.c:v1"],
  ["localhost:5000/a", "localhost:5000/a:latest", "mirror:5000/hub/a:latest"],
  ["r.example/a/b:v1@sha256:0", "r.example/a/b@sha256:0", "mirror:5000/hub/a/b@sha256:0"],
])("the name %s is read as Docker reads it", (name, full, mirrored) => {
  expect(formatReference(parseReference(name))).toBe(full);
  expect(formatReference(throughMirror(parseReference(name), "https://mirror:5000/hub/"))).toBe(mirrored);
});

test("from their names alone, 120 official images are foreseen to pass Docker Hub's limit", async () => {
  const planned = Array.from({ length: 120 }, (_, at) => ({ name: `swebench/sweb.eval.x86_64.task-${at}` }));
  expect(await forecastImages(planned, {})).toMatchObject({
    summary: expect.stringContaining("up to 120 pulls and about 50 GB"),
    warnings: [expect.stringMatching(/100 in 6 hours.*docker login/)],
  });
  expect((await forecastImages(planned, { mirror: "127.0.0.1:9" })).warnings).toEqual([]);
});

describe.skipIf(!hasRegistry)(`images${UNLESS_SKIPPED}`, async () => {
  const registry = hasRegistry ? await startRegistry() : {};
  const { door, publish } = registry;
  const isPresent = async ({ id }) => (await docker.listImages()).some(({ Id }) => Id === id);
  const remove = (id) => docker.getImage(id).remove({ force: true });

  async function useOnce(images, name, pin) {
    using image = await images.use(name, pin, PLATFORM, never);
    return { id: image.id, pin: image.pin };
  }

  beforeEach(() => setEnv({ SWETRIAL_CACHE: temporaryFolder(), DOCKER_CONFIG: temporaryFolder() }));

  afterAll(() => registry[Symbol.asyncDispose]());

  test("a pin holds when :latest moves, and one that is gone names the fix", async () => {
    const first = await publish();
    const images = new Images(docker);
    expect(await useOnce(images, first.name)).toEqual({ id: first.id, pin: first.pin });
    await remove(first.id);
    const second = await publish({ path: first.path });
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
    const images = new Images(docker, { mirror: registry.host });
    const expected = { id, pin: pin.replace(registry.host, origin) };
    expect(await useOnce(images, `${origin}/${path}`)).toEqual(expected);
    await remove(id);
    expect(await useOnce(images, `${origin}/${path}`, expected.pin)).toEqual(expected);
    expect(asked).toEqual([]);
    await remove(id);
    expect(await useOnce(new Images(docker), `${origin}/${path}`)).toEqual(expected);
  });

  test("a missing image, another platform and an error inside the pull's stream are reported", async () => {
    const images = new Images(docker);
    await expect(useOnce(images, `${registry.host}/absent`)).rejects.toThrow(/Cannot pull .*absent.*not found/);
    await expect(useOnce(images, (await publish({ architecture: "arm64" })).name)).rejects.toThrow(/linux\/arm64/);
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

  test("a registry that wants a token is asked for its limit with one", async () => {
    const host = await door(({ url, headers }, response) => {
      if (url === "/token?service=s&scope=repository%3Aa%3Apull") return response.end('{"token": "granted"}');
      const challenge = `Bearer realm="http://${headers.host}/token",service="s",scope="repository:a:pull"`;
      if (headers.authorization !== "Bearer granted")
        return response.writeHead(401, { "www-authenticate": challenge }).end();
      return response.writeHead(200, { "ratelimit-limit": "100;w=21600", "ratelimit-remaining": "76;w=21600" }).end();
    });
    expect(await allowanceFor(parseReference(`${host}/a`))).toEqual({ pulls: 100, hours: 6, left: 76 });
    expect(await allowanceFor(parseReference(`${registry.host}/a`))).toBeUndefined();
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
