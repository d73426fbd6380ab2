import type { State } from "../../formats/state.ts";

/** The `structured` strategy's state, an entry a line. */
export function stateLines(state: State): string[] {
  const basis = ({ evidence, files }: { evidence: number[]; files: string[] }) => {
    const cited = [...evidence.map((id) => `action ${id}`), ...files];
    return cited.length > 0 ? ` (${cited.join(", ")})` : "";
  };
  return [
    ...state.goal.conditions.map((condition) => `goal: ${condition}`),
    ...state.constraints.map(({ text, reason }) => `constraint: ${text} (${reason})`),
    ...state.facts.map((fact) => `fact ${fact.id} [${fact.status}]: ${fact.text}${basis(fact)}`),
    ...state.changes.map((one) => `change${one.verified ? " [verified]" : ""}: ${one.path}: ${one.summary}`),
    ...state.checks.map(
      (one) => `check ${one.id}${one.stale ? " [stale]" : ""}: ${one.command}: ${one.result}${basis(one)}`,
    ),
    ...state.dead_ends.map((one) => `dead end ${one.id}${one.files_changed ? " [files changed]" : ""}: ${one.text}`),
    ...state.plan.map((step) => `plan: ${step}`),
    `next action: ${state.next_action}`,
    ...state.pointers.map((pointer) => `pointer: ${pointer}`),
  ];
}
