import type { Fact, State, StateCheck } from "../../../../src/formats/state.ts";
import type { Action } from "./strategy.ts";

const WHOLE_REPOSITORY = ".";

type Claim = Pick<Fact, "evidence" | "files">;

/** What is known of a state's entries: which actions ran, when each file last changed, and what was claimed. */
export class Evidence {
  lastAction = 0;
  readonly #commands = new Map<number, string>();
  /** From a file, or a folder above it, to the newest action that changed it. */
  readonly #changed = new Map<string, number>();
  /** Entries of every version, removed ones too, so that saying a thing again does not clear its record. */
  readonly #facts = new Map<string, Fact>();
  readonly #checks = new Map<number, StateCheck>();
  readonly #ids = new Set<string>();

  addAction({ id, command, changed }: Action): void {
    this.lastAction = id;
    if (command !== null) this.#commands.set(id, command);
    for (const path of changed) this.#noteChange(path, id);
  }

  addState({ facts, checks, dead_ends }: State): void {
    for (const fact of facts) this.#facts.set(keyOf(fact.text), fact);
    for (const check of checks) this.#checks.set(dateOf(check), check);
    for (const { id } of [...facts, ...checks, ...dead_ends]) this.#ids.add(id);
  }

  /** Undefined for anything but a shell action: reading old output with `hist` is no new evidence. */
  commandOf(action: number): string | undefined {
    return this.#commands.get(action);
  }

  earlierFact(text: string): Fact | undefined {
    return this.#facts.get(keyOf(text));
  }

  earlierCheck(run: number): StateCheck | undefined {
    return this.#checks.get(run);
  }

  hasId(id: string): boolean {
    return this.#ids.has(id);
  }

  /** The newest action that changed any of the paths, or 0. */
  lastChange(paths: readonly string[]): number {
    return paths.reduce((newest, path) => Math.max(newest, this.#changed.get(path) ?? 0), 0);
  }

  /** Only a later change outdates a fact: the action that changed a file is valid evidence about it. */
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
    const folder = path.slice(0, Math.max(0, path.lastIndexOf("/"))) || WHOLE_REPOSITORY;
    if (path !== WHOLE_REPOSITORY) this.#noteChange(folder, action);
  }
}

/** An entry is as new as the newest action that it cites. */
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
  const path = written.trim().replace(/(::.*|:\d[\d:-]*)$/, "");
  // A strategy has no modules of Node's to resolve a path with.
  const parts = path.startsWith("/") ? [] : ["testbed"];
  for (const part of path.split("/")) {
    if (part === "..") parts.pop();
    else if (part !== "" && part !== ".") parts.push(part);
  }
  return parts[0] === "testbed" ? parts.slice(1).join("/") || WHOLE_REPOSITORY : `/${parts.join("/")}`;
}
