// swetrial's API: a function for each command. Each takes a `root` folder; those that run trials take a `signal` and
// report through `onEvent`. None prints. Bad input throws a `Refusal`.
export type {
  Action,
  Call,
  CompactionReply,
  Helpers,
  Question,
  Round,
  Step,
  Strategy,
  Summary,
} from "../worker/agents/builtin/strategies/strategy.ts";
export { type AmendOptions, amend } from "./api/amend.ts";
export { controls } from "./api/controls.ts";
export { type DoctorCheck, type DoctorOptions, doctor } from "./api/doctor.ts";
export { type ExportOptions, exportArm } from "./api/export.ts";
export { type FreezeOptions, freeze } from "./api/freeze.ts";
export { type ImportOptions, importArm } from "./api/import.ts";
export { type InitOptions, init } from "./api/init.ts";
export { type PlotOptions, plot } from "./api/plot.ts";
export type { ProjectOptions } from "./api/project.ts";
export { register } from "./api/register.ts";
export { type RegradeOptions, regrade } from "./api/regrade.ts";
export { type ReportFormat, renderReport } from "./api/render-report.ts";
export { type ReportOptions, report } from "./api/report.ts";
export { dryRun, run, type SplitOptions } from "./api/run.ts";
export { type ShellOptions, shell } from "./api/shell.ts";
export { type FollowOptions, follow, show, type TrialOptions } from "./api/show.ts";
export { type Status, status } from "./api/status.ts";
export { type TryOptions, tryTasks } from "./api/try.ts";
export { verify } from "./api/verify.ts";
export { type Viewer, type ViewOptions, view } from "./api/view.ts";
export type { RunOptions } from "./controller/controller.ts";
export type { RunEvent } from "./controller/run-events.ts";
export { Refusal } from "./formats/errors.ts";
export type { JournalEvent } from "./formats/journal.ts";
export type { Plan } from "./formats/plan.ts";
export type { Result } from "./formats/result.ts";
export type { Report } from "./report/report.ts";
export type { TrialStory } from "./viewer/data/trial.ts";
