import { afterAll, describe, expect, test } from "vitest";
import { until } from "../../rig/until.ts";
import { Pause } from "../../src/formats/errors.ts";
import { ContainerDied } from "../../worker/docker/first-process.ts";
import { reap } from "../../worker/docker/reap.ts";
import {
  containerRunning,
  containersOf,
  demoImage,
  docker,
  engineThatCanBeLost,
  imageAfter,
  limits,
  newLabels,
  open,
  startWorker,
} from "./support.ts";

describe("a command", async () => {
  const labels = newLabels();
  const sandbox = await open({ labels });
  afterAll(() => sandbox[Symbol.asyncDispose]());

  test.each([
    ["echo out; echo err >&2; printf end; exit 3", "out\nerr\nend", 3],
    ["cat; read line", "", 1],
    ["exit", "", 0],
    ["exec 1>&-; exit 4", "", 4],
    ["kill -9 $$", "", 137],
    ["kill 0", "", 143],
    ["kill -9 $PPID", "", 137],
    ["kill -9 -1 1", "", 137],
    ["pkill -9 bash", "", 137],
    ["pkill -9 cat; sleep 0.1; echo still here", "still here\n", 0],
    ["kill -INT $$", "", 130],
    ["yes | head -1", "y\n", 0],
    ["echo 'unclosed", expect.stringContaining("unexpected EOF"), 2],
    ["echo 'é \\ %s $HOME' \"$0\"", "é \\ %s $HOME bash\n", 0],
    ["echo a\0b", expect.stringContaining("NUL"), 126],
    ["", "", 0],
    ["ls /proc/$$/fd; true", "0\n1\n2\n", 0],
    ["printf 'a\\0b\\xffc<|endoftext|>'", "a\uFFFDb\uFFFDc<|endoftext|>", 0],
  ])("behaves as its own bash -c with no input: %j", async (command, output, exit_code) => {
    expect(await sandbox.run(command, 120)).toMatchObject({ output, exit_code, timed_out: false });
    expect(await sandbox.sh("echo next")).toBe("next\n");
  });

  test("starts in the repository, whatever the one before did", async () => {
    await sandbox.sh("cd /; export LEFT=over; set -e");
    expect(await sandbox.sh('echo "$PWD $LEFT $SHELLKIT_HOME"')).toBe("/testbed  /testbed\n");
  });

  test("of 140 KB runs", async () => {
    expect(await sandbox.sh(`wc -c <<'EOF'\n${"é".repeat(70_000)}\nEOF`)).toBe("140001\n");
  });

  test("that prints 500 MB gives its head and tail", async () => {
    const output = await sandbox.sh("echo first; head -c 500000000 /dev/zero; echo last");
    expect(output).toMatch(/^first\n\uFFFD+\n\[499800011 bytes left out\]\n\uFFFD+last\n$/);
  });

  test("that times out gives its output so far, and all it started is killed, but nothing older", async () => {
    await sandbox.sh("(while :; do sleep 0.05; done) & echo $! >/tmp/older");
    const stubborn = "echo so far; trap '' TERM; (setsid env -i sleep 991 &); sleep 992 & sleep 993";
    expect(await sandbox.run(stubborn, 1.5)).toMatchObject({ output: "so far\n", exit_code: null, timed_out: true });
    expect(await sandbox.sh("pgrep -c -f '^sleep 99'; kill $(</tmp/older) && echo alive")).toBe("0\nalive\n");
  });

  test.each(["yes", "kill -STOP -1 $$"])("times out: %s", async (command) => {
    expect(await sandbox.run(command, 0.3)).toMatchObject({ timed_out: true });
    expect(await sandbox.sh("echo next")).toBe("next\n");
  });

  test("returns while its server goes on, whose output never reaches a later one", async () => {
    const server = "until [ -e /tmp/go ]; do sleep 0.02; done; seq 100000 && touch /tmp/done; sleep 999";
    expect(await sandbox.sh(`(${server}) & echo started`)).toBe("started\n");
    expect(await sandbox.sh("touch /tmp/go; until [ -e /tmp/done ]; do sleep 0.02; done; echo mine")).toBe("mine\n");
  });

  test("that takes too much memory is killed, and the container is not", async () => {
    expect(await sandbox.run("tail /dev/zero", 120)).toMatchObject({ exit_code: 137, timed_out: false });
    expect(await sandbox.sh("echo next")).toBe("next\n");
  });

  test("waits for those before it", async () => {
    const outputs = await Promise.all([sandbox.sh("sleep 0.1; echo 1 >/tmp/n"), sandbox.sh("cat /tmp/n")]);
    expect(outputs).toEqual(["", "1\n"]);
  });

  test("can reach localhost by name", async () => {
    expect(await sandbox.sh(": </dev/tcp/localhost/1")).toContain("Connection refused");
  });

  test("has no network, mount or variable of the worker's, few capabilities, and limits", async () => {
    expect(await sandbox.sh("ls /sys/class/net")).not.toMatch(/eth/);
    expect(await sandbox.sh("env")).not.toMatch(/DOCKER_HOST|VITEST/);
    expect(await sandbox.sh("grep CapEff /proc/self/status")).toBe("CapEff:\t00000000000004fb\n");
    const { Mounts, HostConfig } = await docker.getContainer((await containersOf(labels))[0].Id).inspect();
    expect(Mounts).toEqual([]);
    expect(HostConfig).toMatchObject({ NetworkMode: "none", Memory: 2 ** 29, PidsLimit: 200 });
  });
});

test("/root/.bashrc is read once, with its functions, even if it is for interactive shells only", async () => {
  const bashrc = "[[ $- == *i* ]] || return; echo noise; echo x >>/tmp/reads; export V=$'a\\né'; hi() { echo hi; }";
  await using sandbox = await open({ image: await imageAfter(`cat >/root/.bashrc <<'EOF'\n${bashrc}\nEOF`) });
  await sandbox.sh("true");
  expect(await sandbox.sh('hi; echo "$V"; cat /tmp/reads')).toBe("hi\na\né\nx\n");
});

describe("the container", () => {
  test("outlives a command that uses up its processes", async () => {
    await using sandbox = await open({ limits: { ...limits, processes: 30 } });
    expect(await sandbox.run("for n in {1..99}; do sleep 999 & done; wait", 1)).toMatchObject({ timed_out: true });
    expect(await sandbox.sh("echo next")).toBe("next\n");
  });

  test("that dies fails the pending call and all later ones", async () => {
    const labels = newLabels();
    await using sandbox = await open({ labels });
    const pending = sandbox.sh("sleep 999").catch((error) => error);
    await (await containerRunning(labels, "sleep 999")).kill();
    expect(await pending).toBeInstanceOf(ContainerDied);
    await expect(sandbox.changes()).rejects.toThrow(ContainerDied);
  });

  test("counts as dead once a command has removed a tool that the patch needs", async () => {
    await using sandbox = await open();
    await sandbox.sh("rm /usr/bin/git");
    await expect(sandbox.changes()).rejects.toThrow(/container ended: .*git: not found/);
  });

  test("whose disk is full pauses the work, though a command that only says so does not", async () => {
    await using sandbox = await open();
    expect(await sandbox.sh("echo >/dev/full")).toMatch(/No space left/);
    await expect(sandbox.sh("ln -s /dev/full /var/lib/swetrial/probe; echo >/dev/full")).rejects.toThrow(Pause);
  });

  test("whose engine is shutting down pauses the work", async () => {
    const labels = newLabels();
    const { engine, stopListening } = await engineThatCanBeLost();
    await using sandbox = await open({ labels }, engine);
    stopListening();
    await reap(docker, labels);
    await expect(sandbox.sh("true")).rejects.toThrow(Pause);
  });

  test("whose engine is lost pauses the work", async () => {
    const { engine, cut } = await engineThatCanBeLost();
    await using sandbox = await open({}, engine);
    cut();
    await expect(sandbox.sh("true")).rejects.toThrow(Pause);
    await expect(open({}, engine)).rejects.toThrow(Pause);
  });

  test("rejects with the signal's reason on abort, and is removed", async () => {
    const [labels, controller, reason] = [newLabels(), new AbortController(), new Error("stop")];
    {
      await using sandbox = await open({ labels, signal: controller.signal });
      const calls = Promise.allSettled([sandbox.run("sleep 999", 999), sandbox.patch()]);
      await containerRunning(labels, "sleep 999");
      controller.abort(reason);
      expect((await calls).map((call) => call.reason)).toEqual([reason, reason]);
    }
    expect(await containersOf(labels)).toEqual([]);
  });

  test("ends by itself when its worker is killed in the middle of a command", async () => {
    const labels = newLabels();
    const worker = startWorker(`const { openSandbox } = await import("./dist/worker/sandbox/container.js");
      const sandbox = await openSandbox(docker, { ...${JSON.stringify({ image: demoImage, limits, labels })}, signal });
      await sandbox.run("sleep 999", 999);`);
    await containerRunning(labels, "sleep 999");
    worker.kill("SIGKILL");
    await until(async () => (await containersOf(labels)).length === 0);
  });

  test("is reaped by its labels, unless it is not ours", async () => {
    const labels = newLabels();
    await using _stale = await open({ labels: { ...labels, state: "stale" } });
    await using _live = await open({ labels: { ...labels, state: "live" } });
    const foreign = await docker.createContainer({
      Image: demoImage,
      Labels: { ...labels, state: "stale", foreign: "" },
    });
    await reap(docker, { ...labels, state: "stale" });
    const left = await containersOf(labels);
    await foreign.remove();
    expect(left.map(({ Labels }) => ("foreign" in Labels ? "foreign" : Labels.state)).sort()).toEqual([
      "foreign",
      "live",
    ]);
  });
});
