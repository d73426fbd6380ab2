import { availableParallelism, cpus, freemem, loadavg, totalmem } from "node:os";
import { getHeapStatistics } from "node:v8";
import type Docker from "dockerode";
import { throwAsPause } from "../docker/docker.ts";
import type { Images } from "../images/images.ts";

const GIB = 2 ** 30;
/** What a trial that has just been taken may come to need while it waits for its model. */
const TRIAL_MEMORY = GIB / 2;
const TRIAL_DISK = 100e6;
/** What a command that is running may need. */
const COMMAND_MEMORY = 4 * GIB;
const FEWEST_TURNS = 4;
/** Processes that want to run, for each core. */
const OVERLOAD = 4;

/** What the machine has to spare. */
export interface Room {
  /** How many more trials its memory and disk can take. Negative where it is short of them. */
  trials: number;
  /** The processor has been overloaded for a while, and still is. */
  overloaded: boolean;
}

export interface Machine {
  cores: number;
  /** How many containers may run commands at once. */
  turns: number;
  /** `running` is the number of trials whose containers are up. */
  room(running: number): Room;
}

/** The machine that the engine's containers run on. */
export async function inspectMachine(docker: Docker, images: Images): Promise<Machine> {
  const { NCPU, MemTotal } = await docker.info().catch(throwAsPause);
  const cores = Math.min(NCPU, availableParallelism());
  // Of Docker Desktop's virtual machine, or of a remote engine, only the size is known.
  const visible = process.platform === "linux" && Math.abs(MemTotal - totalmem()) < MemTotal / 100;
  const reserve = Math.max(GIB, MemTotal / 5);
  const isBusy = busyGauge();
  const disk = await images.disk();
  return {
    cores,
    turns: Math.max(FEWEST_TURNS, Math.min(2 * cores, Math.floor(MemTotal / COMMAND_MEMORY))),
    room(running) {
      const memory = (visible ? freemem() : MemTotal - running * TRIAL_MEMORY) - reserve;
      const { used_heap_size, heap_size_limit } = getHeapStatistics();
      const heapIsTight = used_heap_size > heap_size_limit / 2;
      // Images may fill the disk up to its reserve, and containers half of that.
      const trials = Math.floor(
        Math.min(memory / TRIAL_MEMORY, disk.spareBytes(0.5) / TRIAL_DISK, heapIsTight ? 0 : Infinity),
      );
      return { trials, overloaded: visible && isBusy() && (loadavg()[0] ?? 0) > OVERLOAD * NCPU };
    },
  };
}

/** Whether the processor was hardly idle over the last half second or more. */
function busyGauge(): () => boolean {
  const read = () => ({ at: Date.now(), idle: cpus().reduce((sum, { times }) => sum + times.idle, 0) / cpus().length });
  let [last, busy] = [read(), false];
  return () => {
    if (Date.now() - last.at < 500) return busy;
    const now = read();
    busy = now.idle - last.idle < (now.at - last.at) / 20;
    last = now;
    return busy;
  };
}
