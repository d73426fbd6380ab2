import { setTimeout as sleep } from "node:timers/promises";
import { describe, expect, test } from "vitest";
import { parseGauges } from "../../worker/docker/gauges.ts";
import { Stopwatch } from "../../worker/docker/stopwatch.ts";
import { containerRunning, docker, newLabels, open } from "./support.ts";

describe("of 100 s on four cores, a container is charged", () => {
  const QUIET = { cores: 4, runnable: 0, blocked: 0, cpu: 0, stall: 0, limitHits: 0, every: 250 };

  test.each([
    ["all, if it sleeps", {}, 100],
    ["all, if it sleeps while the machine is short of memory", { stall: 1 }, 100],
    ["all, if it spins", { runnable: 1, cpu: 1 }, 100],
    ["all, if it crowds the cores itself", { runnable: 50, cpu: 4 }, 100],
    ["all, if that crowd delays its readings", { runnable: 50, cpu: 4, every: 5000 }, 100],
    ["half, if it gets half of the processor that it wants", { runnable: 2, cpu: 1 }, 50],
    ["a third, if it gets even less", { runnable: 1, cpu: 0.1 }, 33],
    ["all, if it waits for its disk", { blocked: 1 }, 100],
    ["half, if it waits that long for the machine's memory", { blocked: 1, stall: 0.5 }, 50],
    ["all, if it thrashes within its own limit", { blocked: 1, stall: 1, limitHits: 1, every: 5000 }, 100],
    ["next to nothing, if it is suspended", { runnable: 1, every: 50_000 }, 0],
  ])("%s", (_name, state, seconds) => {
    const { cpu, stall, limitHits, every, ...threads } = { ...QUIET, ...state };
    const watch = new Stopwatch(0);
    for (let ms = 0; ms <= 100_000; ms += every) {
      watch.observe({ ...threads, cpuMs: ms * cpu, machineStallMs: ms * stall, limitHits: ms * limitHits }, ms);
    }
    expect(Math.round(watch.elapsed(100_000) / 1000)).toBe(seconds);
  });
});

test("the gauges of both versions of cgroups are read", () => {
  const common = `gauges: cores 8 runnable 2 blocked 1 MemTotal:   1000 kB
    memory some avg10=0.00 avg60=0.00 avg300=0.00 total=7000 full avg10=0.00 avg60=0.00 avg300=0.00 total=1`;
  const v2 = "cpu.stat usage_usec 5000 user_usec 1 memory.events low 0 high 0 max 3 oom 9 oom_kill 4 memory.peak 6";
  const v1 = `cpu.stat  memory.events  memory.peak  cpuacct.usage 5000000 memory.failcnt 3 memory.max_usage_in_bytes 6
    memory.oom_control oom_kill_disable 0 under_oom 0 oom_kill 4`;
  const expected = { cores: 8, runnable: 2, blocked: 1, machineBytes: 1_024_000, machineStallMs: 7 };
  for (const version of [v1, v2]) {
    const gauges = parseGauges(`${common} ${version}`);
    expect(gauges).toEqual({ ...expected, cpuMs: 5, limitHits: 3, peakBytes: 6, memoryKills: 4 });
  }
});

test.concurrent("a command that is suspended runs once, and is not charged for that time", async () => {
  const labels = newLabels();
  await using sandbox = await open({ labels });
  const container = docker.getContainer(sandbox.id);
  const started = performance.now();
  const running = sandbox.run("echo ran >>/tmp/runs; until [ -e /tmp/go ]; do sleep 0.05; done; cat /tmp/runs", 120);
  await containerRunning(labels, "sleep 0.05");
  await container.pause();
  await sleep(3000);
  await container.unpause();
  await (await container.exec({ Cmd: ["touch", "/tmp/go"] })).start({ Detach: true });
  const { output, ms } = await running;
  expect(output).toBe("ran\n");
  expect(ms).toBeLessThan(performance.now() - started - 2500);
});

test.concurrent("a command that is starved gets more time, and one that spins still times out", async () => {
  await using sandbox = await open();
  await docker.getContainer(sandbox.id).update({ CpuPeriod: 20_000, CpuQuota: 4000 });
  const started = performance.now();
  expect(await sandbox.run("while :; do :; done", 1)).toMatchObject({ timed_out: true });
  expect(performance.now() - started).toBeGreaterThan(1700);
});

test.concurrent("a command that the machine kills for memory, far below its limit, is not shown", async () => {
  await using sandbox = await open();
  await docker.getContainer(sandbox.id).update({ Memory: 2 ** 26, MemorySwap: 2 ** 26 });
  await expect(sandbox.run("(exec 2>&-; tail /dev/zero | cat)", 120)).rejects.toThrow(/machine ran out of memory/);
});
