import type { Experiment } from "../../formats/experiment.ts";
import { trialPath } from "../../results/folders.ts";
import { journalEdits } from "../trial/stories.ts";
import type { PageSnapshot } from "./snapshot.ts";

/** How long one turn holds up the next snapshot. */
const TURN_MS = 100;

/** Checks each finished journal against the index, once. It goes in turns, since a large run's take seconds to hash. */
export class Audit {
  /** The trials whose journals were edited or lost. */
  readonly altered: string[] = [];
  readonly #checked = new Set<string>();

  takeTurn(experiment: Experiment, { finished, hashes }: PageSnapshot): void {
    const until = Date.now() + TURN_MS;
    for (const { id } of finished) {
      const path = trialPath(id);
      if (this.#checked.has(path)) continue;
      if (journalEdits(experiment, id, hashes).length > 0) this.altered.push(path);
      this.#checked.add(path);
      if (Date.now() > until) return;
    }
  }
}
