import { Refusal } from "../formats/errors.ts";
import { labelOf } from "../report/arm-tables.ts";
import type { Report } from "../report/report.ts";
import { readTrialEvents } from "../results/trial-events.ts";
import type { FigureData } from "../viewer/data/page.ts";
import { contextFigure, type Panel } from "../viewer/figures/context.ts";
import { costFigure } from "../viewer/figures/cost.ts";
import type { Drawing } from "../viewer/figures/drawing.ts";
import { differencesFigure, ratesFigure } from "../viewer/figures/intervals.ts";
import { columnOfPaper, toPdf } from "../viewer/figures/pdf.ts";
import { toSvg } from "../viewer/figures/svg.ts";
import { figureData } from "../viewer/page-data.ts";
import { readTrialConfig, runOf } from "../viewer/trial/stories.ts";
import { contextSizes } from "../viewer/trial/story.ts";
import { withMatrices } from "./chosen-arms.ts";
import { checkChoice } from "./options.ts";
import { type ReportOptions, report } from "./report.ts";

export interface PlotOptions extends ReportOptions {
  kind?: keyof typeof NOTHING_TO_DRAW;
  format?: "svg" | "pdf";
  /** Only these rows, by name. */
  arms?: string[];
  /** For `context`, only this task's trials. */
  task?: string;
}

const NOTHING_TO_DRAW = {
  rates: "No row has a rate to draw.",
  cost: "No finished row has a known cost. Draw --kind rates instead.",
  differences: "There is no comparison to draw. Name one with: --compare ARM BASELINE",
  context: "There is no finished trial with steps to draw. Only an experiment's own trials have them.",
};

/** The bytes of one figure, as wide as a paper's column. */
export async function plot(target: string, options: PlotOptions = {}): Promise<Uint8Array> {
  const { kind = "rates", format = "svg", task } = options;
  checkChoice("kind", kind, Object.keys(NOTHING_TO_DRAW));
  checkChoice("format", format, ["svg", "pdf"]);
  if (task !== undefined && kind !== "context") throw new Refusal("--task goes only with --kind context.");
  const drawing = draw(await report(target, options), kind, options);
  if (!drawing) throw new Refusal(NOTHING_TO_DRAW[kind]);
  return format === "pdf" ? toPdf(drawing) : Buffer.from(toSvg(drawing));
}

function draw(made: Report, kind: keyof typeof NOTHING_TO_DRAW, { task, ...options }: PlotOptions): Drawing | null {
  const names = made.arms.map(({ name }) => name);
  // The experiment's file may have been edited or deleted, so it is read only to look up a matrix's name.
  const namesRows = options.arms?.every((name) => names.includes(name));
  const arms = namesRows || !made.experiment ? options.arms : withMatrices(made.experiment, options.arms);
  const unknown = arms?.find((name) => !names.includes(name));
  if (unknown !== undefined) throw new Refusal(`No row is named "${unknown}". Choose from: ${names.join(", ")}.`);
  const isChosen = (name: string) => arms?.includes(name) ?? true;
  const all = figureData(made);
  const data: FigureData = {
    ...all,
    arms: all.arms.filter(({ name }) => isChosen(name)),
    comparisons: all.comparisons.filter(({ arm }) => isChosen(arm)),
  };
  if (kind !== "context") {
    return { rates: ratesFigure, cost: costFigure, differences: differencesFigure }[kind](data, columnOfPaper());
  }
  const notes = [...(task === undefined ? [] : [`Task: ${task}.`]), ...data.caveats];
  return contextFigure(panelsOf(made, isChosen, task), notes, columnOfPaper());
}

function panelsOf({ experiment, rows, arms }: Report, isChosen: (name: string) => boolean, task?: string): Panel[] {
  if (!experiment) return [];
  if (task !== undefined && !rows.some(({ tasks }) => tasks.includes(task))) {
    throw new Refusal(`${task} is not among this split's tasks. See preregistration/${experiment}/sample.json.`);
  }
  return arms
    .filter(({ name }) => isChosen(name))
    .map((arm) => ({
      name: labelOf(arm),
      trials: (rows.find(({ name }) => name === arm.name)?.trials ?? [])
        .flatMap(({ id }) => (id && (task ?? id.task) === id.task ? id : []))
        .map((id) => contextSizes(readTrialConfig(experiment, runOf(experiment, id)), readTrialEvents(experiment, id))),
    }));
}
