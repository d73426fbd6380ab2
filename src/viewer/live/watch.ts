import { existsSync } from "node:fs";
import { workersOf } from "../../controller/workers-of.ts";
import { messageOf } from "../../formats/errors.ts";
import type { Experiment } from "../../formats/experiment.ts";
import { rawLines } from "../../formats/jsonl.ts";
import { sumSpend } from "../../formats/spend.ts";
import type { TrialId } from "../../formats/trial-id.ts";
import { isLocked } from "../../ledger/lock.ts";
import { trialFile, trialPath } from "../../results/folders.ts";
import { dollars } from "../../text/figures.ts";
import { describeSpend } from "../../text/spend.ts";
import type { Live } from "../data/page.ts";
import { matchIn, patternOf, patternOfJson, type SearchProgress } from "../data/search.ts";
import type { TrialStory } from "../data/trial.ts";
import { readStory, runOf } from "../trial/stories.ts";
import type { PageSnapshot } from "./snapshot.ts";
import { NOT_BEGUN, readOn, type Tail } from "./tail.ts";

/** How long a search holds up everything else. */
const SEARCH_MS = 100;
const WORKERS_MS = 1000;

/** What an open page asks for: the last snapshot, and what has happened since. It only reads. */
export class Watch {
  snapshot: PageSnapshot;
  readonly #experiment: Experiment | null;
  readonly #fleet: string | undefined;
  /** A time, so that a page left open notices a `view` that was started again. */
  #version = Date.now();
  #problem: string | null = null;
  #tails = new Map<string, Tail>();
  #workers = { list: [] as Live["workers"], problem: null as string | null, due: 0 };

  constructor(experiment: Experiment | null, fleet: string | undefined, first: PageSnapshot) {
    this.#experiment = experiment;
    this.#fleet = fleet;
    this.snapshot = first;
  }

  /** Takes the next snapshot, or why there is none. */
  update(next: PageSnapshot | string): void {
    this.#problem = typeof next === "string" ? next : null;
    if (typeof next === "string") return;
    this.snapshot = next;
    this.#version = Math.max(this.#version + 1, Date.now());
  }

  live(): Live {
    const experiment = this.#experiment;
    const state = { version: this.#version, problem: this.#problem ?? this.#workers.problem };
    if (!experiment) return { ...state, active: null, spend: "", workers: [], trials: [] };
    const { unfinished, finishedSpend, unfinishedSpends, budget } = this.snapshot;
    const tails = unfinished.map(({ id, arm = id.arm }) => {
      const path = trialPath(id);
      return {
        id: { ...id, arm },
        path,
        tail: readOn(trialFile(experiment, id, "journal.jsonl"), this.#tails.get(path) ?? NOT_BEGUN),
      };
    });
    this.#tails = new Map(tails.map(({ path, tail }) => [path, tail]));
    const spends = new Map(unfinishedSpends);
    for (const { path, tail } of tails) {
      if (tail.events > 0 && tail.spend.confirmed >= (spends.get(path)?.confirmed ?? 0)) spends.set(path, tail.spend);
    }
    const spent = describeSpend(sumSpend([finishedSpend, ...spends.values()]));
    this.#askForWorkers(experiment);
    return {
      ...state,
      active: isLocked(experiment),
      spend: budget === null ? spent : `${spent}, of a budget of ${dollars(budget)}`,
      workers: this.#workers.list,
      trials: tails.flatMap(({ id, path, tail: { events, steps, spend, doing } }) => {
        const cost = spend.unpriced_calls > 0 ? null : spend.confirmed;
        return doing === null ? [] : { path, task: id.task, label: this.#labelOf(id), events, steps, cost, doing };
      }),
    };
  }

  /** `path` is looked up, and never joined to a folder. */
  async story(path: string): Promise<TrialStory | undefined> {
    const { finished, unfinished, hashes } = this.snapshot;
    const trial = [...finished, ...unfinished].find(({ id }) => trialPath(id) === path);
    return trial && this.#experiment ? (await readStory(this.#experiment, trial, hashes)).story : undefined;
  }

  async search(query: string, from: number): Promise<SearchProgress> {
    const [experiment, { finished }] = [this.#experiment, this.snapshot];
    const found: SearchProgress = { matches: [], searched: from, total: finished.length };
    const until = Date.now() + SEARCH_MS;
    for (const trial of finished.slice(from)) {
      if (!experiment || Date.now() > until) break;
      found.searched += 1;
      if (!mayHold(experiment, trial.id, patternOfJson(query))) continue;
      found.matches.push(...matchIn((await readStory(experiment, trial, new Map())).story, patternOf(query)));
    }
    return found;
  }

  #labelOf({ split, arm, repeat }: TrialId): string {
    return [arm, split !== this.snapshot.split && split, repeat > 1 && `repeat ${repeat}`].filter(Boolean).join(", ");
  }

  /** In the background, so that a slow Redis does not hold up the steps. */
  async #askForWorkers(experiment: Experiment): Promise<void> {
    if (Date.now() < this.#workers.due) return;
    this.#workers.due = Infinity;
    const answer = await workersOf(experiment, this.#fleet).then(
      (list) => ({ list, problem: null }),
      // A private Redis goes when its run ends.
      (error) => ({ list: [], problem: this.#fleet ? messageOf(error) : null }),
    );
    this.#workers = { ...answer, due: Date.now() + WORKERS_MS };
  }
}

function mayHold(experiment: Experiment, id: TrialId, pattern: RegExp): boolean {
  const holds = (folder: TrialId) => {
    const file = trialFile(experiment, folder, "journal.jsonl");
    for (const line of existsSync(file) ? rawLines(file) : []) if (pattern.test(String(line))) return true;
    return false;
  };
  if (holds(id)) return true;
  try {
    const run = runOf(experiment, id);
    return run !== id && holds(run);
  } catch {
    // One damaged journal, which has its warning when it is opened, must not end the search.
    return false;
  }
}
