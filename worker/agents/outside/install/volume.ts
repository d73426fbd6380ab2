import { randomBytes } from "node:crypto";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type Docker from "dockerode";
import pLimit, { type LimitFunction } from "p-limit";
import { hashValue } from "../../../../src/formats/hash.ts";
import { ignoreStatus, throwAsPause } from "../../../docker/docker.ts";
import { startContainer } from "../../../docker/start.ts";
import { type ArchiveItem, archiveOf } from "./archive.ts";

// A volume cannot be renamed or labelled once it is full. So each installation fills a volume with a random name, and
// then makes an empty one, with a fixed name, that points to it. The engine lets only the first such pointer be made,
// so workers that share an engine agree, and none sees a volume that is half full.

const LABEL = "swetrial.agent";
const POINTS_TO = "swetrial.agent.volume";
/** Raise it when the same `identity` would now give other files. */
const LAYOUT = 1;

/** Files that are put in a volume once for each engine, and mounted read-only at `path`. */
export interface Bundle {
  path: string;
  /** All that decides the files. */
  identity: unknown;
  /** `scratch` is an empty folder that lasts until the items have been read. */
  make(scratch: string, signal: AbortSignal): Promise<ArchiveItem[]>;
}

export interface InstallTarget {
  docker: Docker;
  /** Any image with bash: a volume can be written only through a container. */
  image: string;
  signal: AbortSignal;
}

const installers = new Map<string, LimitFunction>();

export async function mountOf(engine: InstallTarget, bundle: Bundle): Promise<{ volume: string; path: string }> {
  const name = `swetrial-agent-${hashValue([LAYOUT, bundle.path, bundle.identity]).slice(0, 16)}`;
  const inTurn = installers.get(name) ?? pLimit(1);
  installers.set(name, inTurn);
  const volume = await inTurn(async () => (await find(engine.docker, name)) ?? install(engine, bundle, name));
  return { volume, path: bundle.path };
}

async function find(docker: Docker, name: string): Promise<string | undefined> {
  const labelsOf = async (volume: string) =>
    (await docker.getVolume(volume).inspect().catch(ignoreStatus(404)))?.Labels;
  const volume = (await labelsOf(name))?.[POINTS_TO];
  if (volume === undefined || (await labelsOf(volume))?.[LABEL] === name) return volume;
  // Someone has removed the files, and left the pointer.
  await remove(docker, name);
  return undefined;
}

async function install(engine: InstallTarget, bundle: Bundle, name: string): Promise<string> {
  const { docker, signal } = engine;
  signal.throwIfAborted();
  const volume = `${name}-${randomBytes(4).toString("hex")}`;
  const scratch = await mkdtemp(join(tmpdir(), "swetrial-agent-"));
  try {
    const items = await bundle.make(scratch, signal);
    await docker.createVolume({ Name: volume, Labels: { [LABEL]: name } }).catch(throwAsPause);
    await fill(engine, volume, items);
  } catch (error) {
    await remove(docker, volume).catch(() => {});
    throw error;
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
  await docker.createVolume({ Name: name, Labels: { [LABEL]: name, [POINTS_TO]: volume } }).catch(throwAsPause);
  const first = await find(docker, name);
  if (first === undefined) throw new Error(`The volume ${name} was removed while it was being made.`);
  if (first !== volume) await remove(docker, volume);
  return first;
}

async function fill(
  { docker, image, signal }: InstallTarget,
  volume: string,
  items: readonly ArchiveItem[],
): Promise<void> {
  await using holder = await startContainer(
    docker,
    { memory_gb: 0.25, processes: 64 },
    {
      Image: image,
      Entrypoint: ["/bin/bash", "-c", "read"],
      NetworkDisabled: true,
      HostConfig: { NetworkMode: "none", CapDrop: ["ALL"], Binds: [`${volume}:/swetrial-volume:nocopy`] },
    },
  );
  const archive = archiveOf(items);
  const unreadable = new Promise((_, reject) => archive.on("error", reject));
  const written = docker.getContainer(holder.id).putArchive(archive, { path: "/swetrial-volume", abortSignal: signal });
  await Promise.race([written, unreadable]).catch(throwAsPause);
}

async function remove(docker: Docker, volume: string): Promise<void> {
  await docker.getVolume(volume).remove().catch(ignoreStatus(404, 409));
}
