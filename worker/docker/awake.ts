/** How often a clock is looked at. */
export const TICK_MS = 250;
/** Ticks further apart than this mean that whatever sends them was suspended. */
const GAP_MS = 1000;

/** How much of the time between two ticks counts as spent running. */
export function awakePart(ms: number): number {
  return ms > GAP_MS ? TICK_MS : ms;
}

let awake = 0;
let lastTick: number | undefined;

/** Like `performance.now()`, but it stands still while this process is suspended, by Ctrl-Z or a closed lid. */
export function awakeNow(): number {
  const now = performance.now();
  if (lastTick === undefined) setInterval(awakeNow, TICK_MS).unref();
  awake += awakePart(now - (lastTick ?? now));
  lastTick = now;
  return awake;
}
