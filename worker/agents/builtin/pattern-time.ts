import { runInNewContext } from "node:vm";

const PATTERN_MS = 500;

/**
 * Runs `work`, which matches a regular expression that is not ours, and throws if it takes too long. One that
 * backtracks without end would hang every trial of the worker, and only the timeout of `node:vm` can interrupt it.
 */
export function withinTime<Value>(work: () => Value): Value {
  return runInNewContext("work()", { work }, { timeout: PATTERN_MS });
}
