import { posix } from "node:path";
import type { JournalEvent } from "../../../../src/formats/journal.ts";
import type { Check, Fact, State } from "../../../../src/formats/state.ts";

const WHOLE_REPOSITORY = ".";

type Claim = Pick<Fact, "evidence" | "files">;

/** What the journal says of a state's entries: which actions ran, when each file last changed, and what was claimed. */
export class Evidence {
  lastAction = 0;
  readonly #commands = new Map<number, string>();
  /** From a file, or a folder above it, to the newest action that changed it. */
  readonly #changed = new Map<string, number>();
  /** Entries of every version, removed ones too, so that saying a thing again does not clear its record. */
  readonly #facts = new Map<string, Fact>();
  readonly #checks = new Map<number, Check>();
  readonly #ids = new Set<string>();

  observe(event: JournalEvent): void {
    if (event.type === "action") {
      this.lastAction = event.id;
      if (event.command !== null) this.#commands.set(event.id, event.command);
    } else if (event.type === "files") {
      for (const { path } of event.changes) this.#noteChange(path, event.action);
    } else if (event.type === "compaction" && event.state) {
      const { facts, checks, dead_ends } = event.state;
      for (const fact of facts) this.#facts.set(keyOf(fact.text), fact);
      for (const check of checks) this.#checks.set(dateOf(check), check);
      for (const { id } of [...facts, ...checks, ...dead_ends]) this.#ids.add(id);
    }
  }

  /** Undefined for anything but a shell action: reading old output with `hist` is no new evidence. */
  commandOf(action: number): string | undefined {
    return this.#commands.get(action);
  }

  earlierFact(text: string): Fact | undefined {
    return this.#facts.get(keyOf(text));
  }

  earlierCheck(run: number): Check | undefined {
    return this.#checks.get(run);
  }

  hasId(id: string): boolean {
    return this.#ids.has(id);
  }

  /** The newest action that changed any of the paths, or 0. */
  lastChange(paths: readonly string[]): number {
    return paths.reduce((newest, path) => Math.max(newest, this.#changed.get(path) ?? 0), 0);
  }

  /** The action that changed a file is itself fresh evidence of it. */
  outdatesFact(fact: Claim): boolean {
    return fact.evidence.length > 0 && this.lastChange(fact.files) > dateOf(fact);
  }

  outdatesCheck(check: Claim): boolean {
    return this.lastChange(check.files.length > 0 ? check.files : [WHOLE_REPOSITORY]) > dateOf(check);
  }

  /** Brings a state up to the last action. Nothing else sets or clears staleness. */
  markStale(state: State): State {
    const changed = (paths: string[]) => this.lastChange(paths) > state.as_of;
    return {
      ...state,
      as_of: this.lastAction,
      facts: state.facts.map((fact) =>
        fact.status !== "superseded" && this.outdatesFact(fact) ? { ...fact, status: "stale" } : fact,
      ),
      changes: state.changes.map((change) => ({ ...change, verified: change.verified && !changed([change.path]) })),
      checks: state.checks.map((check) => ({ ...check, stale: this.outdatesCheck(check) })),
      dead_ends: state.dead_ends.map((end) => ({ ...end, files_changed: end.files_changed || changed(end.files) })),
    };
  }

  #noteChange(path: string, action: number): void {
    this.#changed.set(path, action);
    if (path !== posix.dirname(path)) this.#noteChange(posix.dirname(path), action);
  }
}

export function dateOf({ evidence }: Pick<Claim, "evidence">): number {
  return evidence.reduce((newest, action) => Math.max(newest, action), 0);
}

export function keyOf(text: string): string {
  return text.trim().replace(/\s+/g, " ");
}

export function staleIds({ facts, checks }: State): string[] {
  const stale = [...facts.filter((fact) => fact.status === "stale"), ...checks.filter((check) => check.stale)];
  return stale.map(({ id }) => id);
}

/** A path as the journal spells it, whether the model wrote `./a.py`, `/testbed/a.py`, `a.py:12` or `a.py::f`. */
export function repositoryPath(written: string): string {
  const path = posix.resolve("/testbed", written.trim().replace(/(::.*|:\d[\d:-]*)$/, ""));
  return /^\/testbed(\/|$)/.test(path) ? posix.relative("/testbed", path) || WHOLE_REPOSITORY : path;
}
