import type { Compared } from "../analysis/comparisons.ts";
import { ALPHA } from "../analysis/intervals.ts";
import { counted, marginPoints, points, pointsRange, pValue } from "../text/figures.ts";

const PREFIX = { registered: "", post_hoc: "Post hoc: ", exploratory: "Exploratory: " };

/** One sentence that claims no more than the tests do: never that two arms are equal. */
export function conclusionOf(compared: Compared): string {
  const { arm, baseline, standing, difference, ci, p_value, p_holm, missing, tasks, look } = compared;
  if (difference === null || ci === null || p_value === null) {
    const cause = tasks === 0 ? "they share no task" : `${missing} of ${counted(tasks, "task")} not finished in both`;
    return `${PREFIX[standing]}${arm} against ${baseline} has no conclusion (${cause}).`;
  }
  const p = p_holm ?? p_value;
  const kind = look ? "repeated " : "";
  const correction = look ? "adjusted " : "Holm-adjusted ";
  const test = `${p === p_value ? "" : correction}${kind}${statedP(p)}`;
  const direction = difference > 0 ? "more" : "fewer";
  const verb = standing === "registered" ? "resolves" : "appears to resolve";
  const finding =
    (look?.differs ?? p < ALPHA)
      ? `${arm} ${verb} ${direction} tasks than ${baseline}`
      : `${arm} is not shown to differ from ${baseline}`;
  const figures = `${points(difference)} points, ${kind}95% interval ${pointsRange(ci)}, ${test}`;
  const when = look ? ` at look ${look.number} of ${look.looks}, after ${counted(tasks, "task")}` : "";
  return `${PREFIX[standing]}${finding}${when} (${figures})${marginClause(compared)}.`;
}

/** A warning where only the t test shows non-inferiority, since that test errs too often on skewed differences. */
export function skewNotices({ arm, baseline, non_inferior, p_margin_skewed }: Compared): string[] {
  if (!non_inferior || p_margin_skewed === undefined || p_margin_skewed < ALPHA / 2) return [];
  return [
    `Weak evidence: ${arm} is non-inferior to ${baseline} by the t test, which says so too often when a few tasks ` +
      `carry the loss. A test that allows for this does not confirm it (${statedP(p_margin_skewed)}; it needs 0.025).`,
  ];
}

function statedP(p: number): string {
  const shown = pValue(p);
  return shown.startsWith("<") ? `p < ${shown.slice(1)}` : `p = ${shown}`;
}

function marginClause({ margin, non_inferior, p_margin, look }: Compared): string {
  if (margin === null || p_margin === null) return "";
  const loss = `a loss of ${marginPoints(margin)} or more`;
  if (non_inferior) return `; it is non-inferior: ${loss} is ruled out`;
  const correction = look ? "the correction for several margins" : "Holm's correction";
  return `; ${loss} is not ruled out${p_margin < ALPHA / 2 ? ` after ${correction}` : ""}`;
}
