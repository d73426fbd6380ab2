import { sum } from "../formats/numbers.ts";
import { counted } from "../text/figures.ts";
import { type Block, type Column, table } from "./document.ts";
import type { ArmReport, Report } from "./report.ts";

/** A line of a table that has a column for each arm. */
export type ArmsLine = Column<ArmReport>;

/** How many characters the arms of one table may take, unless the caller has more room. */
export const PAGE_WIDTH = 110;
const LEAST_COLUMN_WIDTH = 16;

/** A reference is only a figure, so it has no column. */
export function armsWithTrials(report: Report): ArmReport[] {
  return report.arms.filter(({ standing }) => standing !== "reference");
}

/** Many arms are spread over several tables, so that each fits a page. */
export function tablesByArm(arms: readonly ArmReport[], corner: string, lines: ArmsLine[], width: number): Block[] {
  const filled = lines.filter(([, cell]) => arms.some((arm) => cell(arm) !== null));
  const widthOf = (arm: ArmReport) =>
    filled.reduce(
      (most, [, cell]) => Math.max(most, cell(arm)?.length ?? 0),
      Math.max(LEAST_COLUMN_WIDTH, headerOf(arm).length),
    );
  const groups: ArmReport[][] = [];
  for (const arm of arms) {
    const last = groups.at(-1);
    // Two stay side by side however wide they are, since that is what the table is for.
    if (last && (last.length < 2 || sum([...last, arm].map(widthOf)) <= width)) last.push(arm);
    else groups.push([arm]);
  }
  return groups.flatMap((group) => {
    const shown = filled.filter(([, cell]) => group.some((arm) => cell(arm) !== null));
    const columns = group.map((arm): Column<ArmsLine> => [headerOf(arm), ([, cell]) => cell(arm)]);
    return table(shown, [[corner, ([label]) => label]], columns).map((one): Block => ({ ...one, armsAcross: true }));
  });
}

/** An arm's name, with what a reader must know before comparing it with the others. */
export function labelOf({ name, standing, stopped, tasks }: ArmReport): string {
  const stop = stopped && `stopped early (${counted(tasks, "task")})`;
  return [name, standing === "post_hoc" && "post hoc", stop].filter(Boolean).join(", ");
}

function headerOf(arm: ArmReport): string {
  return arm.missing > 0 ? `${labelOf(arm)}, so far` : labelOf(arm);
}
