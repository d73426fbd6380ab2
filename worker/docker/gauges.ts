/** What `print_gauges` in first-process.sh reads at one moment. A figure that the kernel does not offer is 0. */
export interface Gauges {
  cores: number;
  /** The container's threads that want a processor, and those that wait for a disk or for memory. */
  runnable: number;
  blocked: number;
  /** Processor time that the container has used. Undefined where it has no cgroup of its own. */
  cpuMs: number | undefined;
  /** For how long anything on the machine has waited for memory. */
  machineStallMs: number;
  machineBytes: number;
  /** How often the container has reached its own memory limit. */
  limitHits: number;
  peakBytes: number;
  memoryKills: number;
}

/** Where two names are given, they are those of cgroup v2 and v1. */
export function parseGauges(line: string): Gauges {
  const figure = (pattern: RegExp) => Number(pattern.exec(line)?.[1] ?? 0);
  return {
    cores: figure(/cores (\d+)/) || 1,
    runnable: figure(/runnable (\d+)/),
    blocked: figure(/blocked (\d+)/),
    cpuMs: figure(/usage_usec (\d+)/) / 1e3 || figure(/cpuacct\.usage (\d+)/) / 1e6 || undefined,
    machineStallMs: figure(/memory some .*?total=(\d+)/) / 1e3,
    machineBytes: figure(/MemTotal: +(\d+)/) * 1024,
    limitHits: figure(/(?: max|memory\.failcnt) (\d+)/),
    peakBytes: figure(/memory\.(?:peak|max_usage_in_bytes) (\d+)/),
    memoryKills: figure(/oom_kill (\d+)/),
  };
}

/** Throws if a process was killed for memory that the machine lacked, while the container had used little of it. */
export function checkMachineMemory({ memoryKills, peakBytes, machineBytes }: Gauges, limitGb: number): void {
  if (memoryKills > 0 && peakBytes > 0 && peakBytes < Math.min(limitGb * 2 ** 30, machineBytes) / 2) {
    throw new Error("The machine ran out of memory and killed a process of the task's. Lower --concurrency.");
  }
}
