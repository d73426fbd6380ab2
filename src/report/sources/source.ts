// What a report is computed from. An experiment, a file of outcomes and the published figures each become a `ReportSource`.

import type { Pairing } from "../../analysis/comparisons.ts";
import type { PlannedLook } from "../../analysis/looks.ts";
import type { Sample } from "../../analysis/trials.ts";
import type { Usage } from "../../formats/calls.ts";
import type { TrialConfig } from "../../formats/config.ts";
import type { ContextConfig } from "../../formats/context.ts";
import type { Experiment } from "../../formats/experiment.ts";
import type { ImportRecord } from "../../formats/import-record.ts";
import type { Rates } from "../../formats/model.ts";
import type { Comparison, Reference, Split } from "../../formats/plan.ts";
import type { Spend } from "../../formats/spend.ts";
import type { Amendment } from "../../ledger/history.ts";
import type { DesignRecord } from "./designs.ts";

/** Whether a row was planned before the formal data existed; `reference` is a figure from elsewhere. */
export type Standing = "registered" | "post_hoc" | "tuning" | "tried" | "imported" | "reference";

/** The published figures do not give every cap. */
export type ShownContext = Omit<ContextConfig, "output_cap"> & { output_cap: number | null };

/** How a row was run. Each field is null where it is unknown or does not apply. */
export interface RowSettings {
  model: string | null;
  /** The hash of its configuration. */
  config: string | null;
  /** That configuration in full, from which reports work out what differs between arms. */
  trial_config: TrialConfig | null;
  context: ShownContext | null;
  on_overflow: ShownContext | null;
  imported: "predictions" | "outcomes" | null;
  /** The files that an imported row came from. */
  import_files: (ImportRecord & { after_start: boolean })[] | null;
  /** Who published the row, where it is not a result of ours. */
  source: string | null;
  /** A later plan has replaced this row, so its missing trials will not be run. */
  superseded: boolean;
  /** How the row differs from the one that bears its arm's plain name. */
  note: string | null;
}

export const NO_SETTINGS: RowSettings = {
  model: null,
  config: null,
  trial_config: null,
  context: null,
  on_overflow: null,
  imported: null,
  import_files: null,
  source: null,
  superseded: false,
  note: null,
};

/** One line of the table: an arm as one version of the plan had it. */
export interface Row extends Sample {
  name: string;
  standing: Standing;
  settings: RowSettings;
  /** More tasks were run than `tasks` names, and nobody says how many, so the row has no rate. */
  totalUnknown?: boolean;
}

/** What the ledger and the results folder say of an experiment, beyond its trials. */
export interface Provenance extends DesignRecord {
  experiment: string;
  split: Split;
  dataset: string;
  ledger_head: string;
  exclusions: { task: string; reason: string }[];
  amendments: Amendment[];
  /** Of every split, at the prices that the calls ran under. */
  spend: Spend;
  /** The dollars that prices raised since then add to `spend.confirmed`. `run`, `status` and `view` show the sum. */
  price_correction?: number;
}

export interface ReportSource {
  /** Where the trials' journals are, if they have any. */
  experiment?: Experiment;
  title: string;
  question: string | null;
  /** What a reader must know before reading any figure. */
  notices: string[];
  rows: Row[];
  references: (Reference & { settings?: RowSettings; usage?: Usage })[];
  /** Between rows, by name. */
  comparisons: (Comparison & { standing: Pairing["standing"]; look?: PlannedLook })[];
  /** The price table under which every row's tokens are priced again. */
  prices: Rates | null;
  /** Replaces `prices` where the rows have several models. A model that it does not name is not priced again. */
  model_prices?: ReadonlyMap<string, Rates>;
  provenance: Provenance | null;
}
