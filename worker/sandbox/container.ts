import { addAbortListener } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import type Docker from "dockerode";
import pLimit from "p-limit";
import type { ContainerLimits } from "../../src/formats/config.ts";
import { asPause, throwAsPause } from "../docker/docker.ts";
import { ContainerDied, FIRST_PROCESS, FirstProcess } from "../docker/first-process.ts";
import { checkMachineMemory } from "../docker/gauges.ts";
import { NO_NETWORK, startContainer } from "../docker/start.ts";
import type { ByteStore } from "./byte-store.ts";
import { Disk } from "./disk.ts";
import { type ReadOriginals, Repository } from "./repository.ts";
import { restoreDisk } from "./restore.ts";
import type { Mount, Sandbox } from "./sandbox.ts";
import { execute, runCommand } from "./shell.ts";

/** What root needs to own, edit and run files as any user. */
const CAPABILITIES = ["CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL", "SETGID", "SETUID", "NET_BIND_SERVICE"];
const SCRIPTS = ["shell.sh", "history.sh", "repository.sh", "disk.sh"];
const FULL_DISK = "No space left on device";
/** How long Ctrl-C waits for the last command's files to be saved. */
const SAVING_GRACE_MS = 3000;

export interface SandboxOptions {
  image: string;
  limits: ContainerLimits;
  labels: Record<string, string>;
  mounts?: readonly Mount[];
  signal: AbortSignal;
}

export async function openSandbox(docker: Docker, options: SandboxOptions): Promise<Sandbox> {
  const { limits, signal } = options;
  const container = await openContainer(docker, options).catch((error) => explain(docker, error));
  const { id, shell, repository, disk } = container;
  let saving: Promise<unknown> | undefined;
  const onAbort = addAbortListener(signal, async () => {
    await Promise.race([saving?.catch(() => {}), sleep(SAVING_GRACE_MS, undefined, { ref: false })]);
    shell.end(signal.reason);
  });
  const queue = pLimit(1);
  const inTurn = <Result>(work: () => Promise<Result>) => queue(work).catch((error) => explain(docker, error));

  /** A failure that is the machine's must be neither shown to the model nor scored. */
  async function checkMachine(suspects: { disk: boolean }): Promise<void> {
    if (suspects.disk) await shell.call(["check_disk"]);
    // Always, since a process that is killed in a pipeline or in the background leaves no sign in the command's result.
    checkMachineMemory(await shell.gauges(), limits.memory_gb);
  }

  async function save(store: ByteStore) {
    shell.send("freeze");
    const { snapshot, touched } = await disk.save(store);
    const affected = touched?.some((path) => repository.isAffectedBy(path)) ?? true;
    const changes = affected ? await repository.changes() : [];
    shell.send("kill -CONT -1");
    return { changes, snapshot };
  }

  const readOriginals: ReadOriginals = async (paths) => {
    await using untouched = await openContainer(docker, options);
    return await untouched.repository.readIgnored(paths);
  };

  return {
    id,
    get ended() {
      return shell.ended.aborted;
    },
    run: (command, seconds, outputBytes) =>
      inTurn(async () => {
        signal.throwIfAborted();
        const result = await runCommand(shell, command, seconds, outputBytes);
        await checkMachine({ disk: result.output.includes(FULL_DISK) });
        return result;
      }),
    launch: (command, { onOutput, signal: stop }) =>
      inTurn(async () => {
        const { exit_code } = await execute(shell, command, onOutput, () => stop.aborted);
        await checkMachine({ disk: true });
        return exit_code;
      }),
    clock: () => shell.stopwatch(),
    save(store) {
      const saved = inTurn(() => save(store));
      saving = saved;
      return saved;
    },
    restore: (snapshots, read) =>
      inTurn(async () => {
        const problems = await restoreDisk(shell, snapshots, read);
        await checkMachine({ disk: problems.some((problem) => problem.includes(FULL_DISK)) });
        await disk.markSaved();
        await repository.changes();
        return problems[0];
      }),
    restoreRepository: (changes) => inTurn(() => repository.restore(changes)),
    patch: (paths = []) =>
      inTurn(async () => {
        shell.send("kill -9 -1");
        return repository.patch(paths, await disk.written(), readOriginals);
      }),
    apply: (patch) => inTurn(async () => String(await shell.call(["apply_patch"], [Buffer.from(patch)])) || undefined),
    async [Symbol.asyncDispose]() {
      onAbort[Symbol.dispose]();
      await container[Symbol.asyncDispose]();
    },
  };
}

interface Opened extends AsyncDisposable {
  id: string;
  shell: FirstProcess;
  repository: Repository;
  disk: Disk;
}

/** The package caches of each image that has been opened. An empty file system in memory is put over each. */
const packageCaches = new Map<string, string[]>();

async function openContainer(docker: Docker, options: SandboxOptions): Promise<Opened> {
  const { image, limits, labels, mounts = [], signal } = options;
  const hidden = packageCaches.get(image);
  signal.throwIfAborted();
  const container = await startContainer(docker, limits, {
    Image: image,
    Entrypoint: FIRST_PROCESS,
    WorkingDir: "/",
    ...NO_NETWORK,
    Labels: labels,
    HostConfig: {
      NetworkMode: "none",
      CapDrop: ["ALL"],
      CapAdd: CAPABILITIES,
      SecurityOpt: ["no-new-privileges"],
      Mounts: mounts.map(readOnlyVolume),
      Tmpfs: Object.fromEntries((hidden ?? []).map((folder) => [folder, "exec,mode=755"])),
    },
  });
  const shell = new FirstProcess(container);
  using _ = addAbortListener(signal, () => shell.end(signal.reason));
  const dispose = async () => {
    shell.end(new Error("The sandbox is closed."));
    await container[Symbol.asyncDispose]();
  };
  try {
    for (const name of SCRIPTS) shell.load(`worker/sandbox/${name}`);
    if (!hidden) {
      const printed = String(await shell.call(["print_package_caches"]));
      const caches = printed.split("\0").slice(0, -1);
      packageCaches.set(image, caches);
      // Starting again with a cache hidden is quicker than deleting its tens of thousands of files.
      if (caches.length > 0) return (await Promise.all([dispose(), openContainer(docker, options)]))[1];
    }
    const repository = await Repository.open(shell);
    return { id: container.id, shell, repository, disk: await Disk.open(shell), [Symbol.asyncDispose]: dispose };
  } catch (error) {
    await dispose();
    throw error;
  }
}

/** A container that went down with its engine or its disk is not the agent's doing. */
async function explain(docker: Docker, error: unknown): Promise<never> {
  if (!(error instanceof ContainerDied)) throw error;
  await docker.ping().catch(throwAsPause);
  throw asPause(error);
}

function readOnlyVolume({ volume, path }: Mount): Docker.MountSettings {
  const VolumeOptions = { NoCopy: true } as Docker.MountSettings["VolumeOptions"];
  return { Type: "volume", Source: volume, Target: path, ReadOnly: true, VolumeOptions };
}
