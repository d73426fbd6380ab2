import { readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { run } from "../rig/shell.ts";

export async function timed<Value>(work: () => Promise<Value>): Promise<{ seconds: number; value: Value }> {
  const start = performance.now();
  const value = await work();
  return { seconds: (performance.now() - start) / 1000, value };
}

export async function medianSeconds(times: number, work: () => Promise<unknown>): Promise<number> {
  const seconds = [];
  while (seconds.length < times) seconds.push((await timed(work)).seconds);
  return median(seconds);
}

/** From the earliest of `times` to the latest. */
export function span(times: readonly number[]): number {
  return Math.max(...times) - Math.min(...times);
}

export function median(values: readonly number[]): number {
  const sorted = values.toSorted((a, b) => a - b);
  const middle = (sorted.length - 1) / 2;
  return ((sorted[Math.floor(middle)] ?? Number.NaN) + (sorted[Math.ceil(middle)] ?? Number.NaN)) / 2;
}

/**
 * Times `work`, and gives the peak megabytes of the processes that it starts, for each pattern of command lines.
 * Shared pages count once (Linux's PSS). Containers are the engine's processes, and are not counted.
 */
export async function watched<Group extends string>(groups: Record<Group, RegExp>, work: () => Promise<unknown>) {
  const peaks = {} as Record<Group, number>;
  let running = true;
  async function sample() {
    while (running) {
      const processes = await descendants();
      for (const group in groups) {
        const members = processes.filter(({ command }) => groups[group].test(command));
        peaks[group] = Math.max(
          peaks[group] ?? 0,
          members.reduce((sum, { megabytes }) => sum + megabytes, 0),
        );
      }
      await sleep(1000);
    }
  }
  const [{ seconds }] = await Promise.all([timed(work).finally(() => (running = false)), sample()]);
  return { seconds, peaks };
}

async function descendants() {
  const lines = (await run("ps", ["-e", "--forest", "-ww", "-o", "pid=,ppid=,args="])).trim().split("\n");
  const family = new Set([String(process.pid)]);
  return lines.flatMap((line) => {
    const [pid = "", parent = "", ...words] = line.trim().split(/\s+/);
    if (!family.has(parent)) return [];
    family.add(pid);
    return { command: words.join(" "), megabytes: megabytesOf(pid) };
  });
}

function megabytesOf(pid: string): number {
  try {
    return Number(readFileSync(`/proc/${pid}/smaps_rollup`, "utf8").match(/^Pss:\s+(\d+)/m)?.[1] ?? 0) / 1024;
  } catch {
    // It has ended since it was listed.
    return 0;
  }
}
