import type { ExitReason, Outcome } from "../formats/journal.ts";

/** Why a trial is unresolved. Each has one cause, the first that applies, so the counts add up. */
export const CAUSES = {
  hit_limit: {
    label: "Hit a limit",
    meaning: "The agent was stopped by a limit on steps, cost, time, context, memory or malformed replies.",
  },
  refused: { label: "Refused", meaning: "The provider refused the agent's request." },
  agent_error: { label: "Agent crashed", meaning: "An outside agent ended with an error before it had finished." },
  no_patch: { label: "No patch", meaning: "The agent finished and changed nothing." },
  did_not_apply: { label: "Did not apply", meaning: "The patch could not be applied to the repository." },
  timed_out: { label: "Timed out", meaning: "The tests did not finish within their time limit." },
  target_tests_fail: {
    label: "Target tests still fail",
    meaning: "A test that the fix must make pass (FAIL_TO_PASS) still fails.",
  },
  broke_other_tests: {
    label: "Broke other tests",
    meaning: "The target tests pass, but a test that passed before (PASS_TO_PASS) now fails.",
  },
  unknown: {
    label: "Cause not recorded",
    meaning: "Only the verdict was imported, or the harness found no test results in the output.",
  },
} as const;
export type Cause = keyof typeof CAUSES;

/** The names of the tests that failed: those that the fix must make pass, and those that passed before. */
interface FailingTests {
  target: string[];
  other: string[];
}

const LIMITS: ReadonlySet<ExitReason | null> = new Set<ExitReason>([
  "step_limit",
  "cost_limit",
  "time_limit",
  "format_errors",
  "context_overflow",
  "compaction_failed",
  "container_killed",
]);

/** Null for a resolved trial. `failingTests` is called only where the cause depends on it. */
export function causeOf(
  { resolved, exit_reason, outcome }: { resolved: boolean; exit_reason: ExitReason | null; outcome: Outcome | null },
  failingTests: () => FailingTests | null,
): Cause | null {
  if (resolved) return null;
  if (LIMITS.has(exit_reason)) return "hit_limit";
  if (exit_reason === "refused" || exit_reason === "agent_error") return exit_reason;
  if (outcome === "empty_patch") return "no_patch";
  if (outcome === "did_not_apply" || outcome === "timed_out") return outcome;
  const failing = failingTests();
  if (failing?.target.length) return "target_tests_fail";
  return failing?.other.length ? "broke_other_tests" : "unknown";
}
