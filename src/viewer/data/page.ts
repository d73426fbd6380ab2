// This folder has the data that the page is given: here its first screen, and beside it a trial's story and the search.

import type { Cause } from "../../analysis/failures.ts";
import type { Interval } from "../../analysis/intervals.ts";
import type { Block } from "../../report/document.ts";

/** All that the page needs for its first screen. Trials are loaded one by one. */
export interface PageData {
  title: string;
  /** The report's own tables and sentences. */
  headline: Block[];
  comparisons: Block[];
  details: Block[];
  figures: FigureData;
  tasks: string[];
  columns: GridColumn[];
}

/** The part of a report that its figures draw. */
export interface FigureData {
  /** What must stay with a figure wherever it goes, such as that the model is scripted. */
  caveats: string[];
  arms: {
    name: string;
    label: string;
    standing: string;
    tasks: number;
    rate: number | null;
    ci: Interval | null;
    bounds: Interval;
    cost_per_task: number | null;
  }[];
  comparisons: {
    arm: string;
    baseline: string;
    standing: string;
    difference: number | null;
    ci: Interval | null;
    margin: number | null;
    /** Its interval allows for planned looks. */
    repeated: boolean;
  }[];
}

/** One row of the report, as a column of the grid. */
export interface GridColumn {
  name: string;
  /** Its name, and what a reader must not miss, such as "post hoc". */
  label: string;
  /** It is another version of an earlier row, such as the same arm with reruns or after an amendment. */
  isVersion: boolean;
  repeats: number;
  /** In the order of `tasks`; null where the task is not planned for this row. */
  cells: (GridRun[] | null)[];
}

/** One finished run. A key that does not apply is absent, since a table may have a great many runs. */
export interface GridRun {
  repeat: number;
  /** Absent where the run resolved its task. */
  cause?: Cause;
  /** Absent where there is no journal. */
  path?: string;
  cost?: number;
  flagged?: true;
  /** It overflowed, and its rerun counts in its place. */
  replaced?: true;
}

/** What the offline file holds besides. A pack is some trials' stories, as lines of JSON, gzipped and in base64. */
export interface Pack {
  id: string;
  paths: string[];
  /** The script beside the page that holds it, where the page itself does not. */
  file?: string;
}

/** What `view` tells an open page, a few times a second. */
export interface Live {
  /** Changes whenever `PageData` does. */
  version: number;
  /** Why the figures could not be brought up to date. */
  problem: string | null;
  /** Whether a command is running the experiment; null where there is no experiment. */
  active: boolean | null;
  spend: string;
  workers: { id: string; concurrency: number; doing: string[]; notices: string[] }[];
  trials: LiveTrial[];
}

interface LiveTrial {
  path: string;
  task: string;
  /** Its arm, with its split and repeat where those need saying. */
  label: string;
  events: number;
  steps: number;
  cost: number | null;
  /** What it is doing, or did last. */
  doing: string;
}

/** What the page is opened with: by `view`, or as a file. */
export type PageStart = { data: PageData } & ({ live: Live } | { packs: Pack[] });
