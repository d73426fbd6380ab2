import type { Compared } from "../analysis/comparisons.ts";
import { ALPHA } from "../analysis/intervals.ts";
import { counted, marginPoints, points, pointsRange, pValue } from "../text/figures.ts";

const PREFIX = { registered: "", post_hoc: "Post hoc: ", exploratory: "Exploratory: " };

/** One sentence that claims no more than the tests do: never that two arms are equal. */
export function conclusionOf(compared: Compared): string {
  const { arm, baseline, standing, difference, ci, p_value, p_holm, missing, tasks } = compared;
  if (difference === null || ci === null || p_value === null) {
    const cause = tasks === 0 ? "they share no task" : `${missing} of ${counted(tasks, "task")} not finished in both`;
    return `${PREFIX[standing]}${arm} against ${baseline} has no conclusion (${cause}).`;
  }
  const p = p_holm ?? p_value;
  const test = `${p === p_value ? "p" : "Holm-adjusted p"} ${pValue(p).replace(/^<?/, (sign) => `${sign || "="} `)}`;
  const direction = difference > 0 ? "more" : "fewer";
  const verb = standing === "registered" ? "resolves" : "appears to resolve";
  const finding =
    p < ALPHA ? `${arm} ${verb} ${direction} tasks than ${baseline}` : `${arm} is not shown to differ from ${baseline}`;
  const figures = `${points(difference)} points, 95% interval ${pointsRange(ci)}, ${test}`;
  return `${PREFIX[standing]}${finding} (${figures})${marginClause(compared)}.`;
}

function marginClause({ margin, non_inferior, p_margin }: Compared): string {
  if (margin === null || p_margin === null) return "";
  const loss = `a loss of ${marginPoints(margin)} or more`;
  if (non_inferior) return `; it is non-inferior: ${loss} is ruled out`;
  return `; ${loss} is not ruled out${p_margin < ALPHA / 2 ? " after Holm's correction" : ""}`;
}
