import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, test } from "vitest";
import { Pause, Refusal } from "../../src/formats/errors.ts";
import { sha256 } from "../../src/formats/hash.ts";
import { asPause, connectDocker, enginePlatform } from "../../worker/docker/docker.ts";
import { docker, setEnv, temporaryFolder } from "./support.ts";

function dockerConfig(config) {
  const folder = temporaryFolder();
  writeFileSync(join(folder, "config.json"), config);
  setEnv({ DOCKER_HOST: "", DOCKER_CONTEXT: "", DOCKER_CONFIG: folder, XDG_RUNTIME_DIR: folder });
  return folder;
}

test("the current context names the engine, for child processes too", async () => {
  const Host = process.env.DOCKER_HOST;
  const context = join(dockerConfig('{"currentContext": "mine"}'), "contexts/meta", sha256("mine"));
  mkdirSync(context, { recursive: true });
  writeFileSync(join(context, "meta.json"), JSON.stringify({ Endpoints: { docker: { Host } } }));
  expect(await enginePlatform(connectDocker())).toBe(await enginePlatform(docker));
  expect(process.env.DOCKER_HOST).toBe(Host);
});

test("a rootless socket is found, and an engine that does not answer pauses the work", async () => {
  const socket = join(dockerConfig("{}"), "docker.sock");
  writeFileSync(socket, "");
  const engine = connectDocker();
  expect(engine.modem.socketPath).toBe(socket);
  await expect(enginePlatform(engine)).rejects.toThrow(Pause);
});

test.each(['{"currentContext": "absent"}', '{"auths": planted'])("the settings %s are refused", (config) => {
  dockerConfig(config);
  expect(connectDocker).toThrow(Refusal);
  expect(connectDocker).not.toThrow(/planted/);
});

test("a full disk pauses the work, and another error does not", () => {
  expect(asPause(new Error("write /var/lib/docker/tmp/x: no space left on device"))).toBeInstanceOf(Pause);
  const other = new Error("No such image");
  expect(asPause(other)).toBe(other);
});

test("a full disk pauses the work, whether the error says so by its code or in words", () => {
  expect(asPause(Object.assign(new Error("write ENOSPC"), { code: "ENOSPC" }))).toBeInstanceOf(Pause);
  expect(asPause(new Error("mkdir /var/lib/docker/x: no space left on device"))).toBeInstanceOf(Pause);
});
