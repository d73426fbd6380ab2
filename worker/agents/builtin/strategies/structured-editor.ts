import type { Fact, Operation, State, StateCheck } from "../../../../src/formats/state.ts";
import { dateOf, type Evidence, keyOf, repositoryPath } from "./structured-evidence.ts";

const COMMAND_CHARACTERS = 200;

type Op<Name extends Operation["op"]> = Extract<Operation, { op: Name }>;

/** Applies an update's operations to a copy of a state. If any of them gives an error, the copy is thrown away. */
export class StateEditor {
  readonly state: State;
  /** The dead ends as they would be without merging, where the update merges any. */
  unmerged?: State["dead_ends"];
  readonly #evidence: Evidence;
  readonly #newIds = new Set<string>();

  constructor(base: State, evidence: Evidence) {
    this.state = structuredClone(base);
    this.#evidence = evidence;
  }

  apply(operation: Operation): string[] {
    const blank = Object.entries(operation).filter(([, value]) => [value].flat().some(isBlank));
    const errors = blank.map(([field]) => `${field} may not be blank.`);
    const cited = "evidence" in operation ? operation.evidence : [];
    const unknown = cited.filter((action) => this.#evidence.commandOf(action) === undefined);
    if (unknown.length > 0) errors.push(`evidence cites ${unknown.join(", ")}, but no bash action has such an id.`);
    const error = this.#change(operation);
    return error ? [...errors, error] : errors;
  }

  #change(operation: Operation): string | undefined {
    const { state } = this;
    switch (operation.op) {
      case "add_condition":
        state.goal.conditions = [...new Set([...state.goal.conditions, operation.text])];
        return undefined;
      case "add_constraint": {
        const { text, reason } = operation;
        if (!state.constraints.some((known) => known.text === text)) state.constraints.push({ text, reason });
        return undefined;
      }
      case "add_fact":
        return this.#setFact(operation.text, operation);
      case "update_fact": {
        const fact = state.facts.find(({ id }) => id === operation.id);
        return fact ? this.#setFact(fact.text, operation) : "there is no such fact.";
      }
      case "set_change": {
        const change = {
          path: repositoryPath(operation.path),
          summary: operation.summary,
          verified: operation.verified,
        };
        state.changes = [...state.changes.filter(({ path }) => path !== change.path), change];
        return undefined;
      }
      case "add_check":
        return this.#setCheck(operation);
      case "update_check": {
        const check = state.checks.find(({ id }) => id === operation.id);
        return check ? this.#setCheck(operation, check) : "there is no such check.";
      }
      case "add_dead_end":
        return this.#addDeadEnd(operation);
      case "merge_dead_ends":
        return this.#mergeDeadEnds(operation);
      case "set_plan":
        Object.assign(state, { plan: operation.plan, next_action: operation.next_action });
        return operation.plan.length === 0 ? "plan may not be empty." : undefined;
      case "set_pointers":
        return this.#setPointers(operation);
      case "remove":
        return this.#remove(operation);
    }
  }

  /** Facts with the same text are one fact. It keeps every file that it has named, so restating it cannot revive it. */
  #setFact(text: string, { status, evidence, files }: Op<"add_fact" | "update_fact">): string | undefined {
    const present = this.state.facts.find((fact) => keyOf(fact.text) === keyOf(text));
    const earlier = present ?? this.#evidence.earlierFact(text);
    const fact: Fact = {
      id: earlier?.id ?? this.#newId("f"),
      text,
      status,
      evidence: evidence.length > 0 ? evidence : (earlier?.evidence ?? []),
      files: union(earlier?.files ?? [], files),
    };
    const wasOutdated = present && this.#evidence.outdatesFact(present);
    put(this.state.facts, present, fact);
    if (status === "superseded") return undefined;
    if (status !== "assumed" && evidence.length === 0) return `a fact that is ${status} needs evidence.`;
    return wasOutdated && this.#evidence.outdatesFact(fact) ? this.#tooOld(fact.files) : undefined;
  }

  /** A check's command comes from the journal, and only a new run of it brings the check up to date. */
  #setCheck({ result, evidence, files }: Op<"add_check" | "update_check">, updated?: StateCheck): string | undefined {
    if (evidence.length === 0) return "a check needs the action that ran it as evidence.";
    const run = dateOf({ evidence });
    const command = this.#evidence.commandOf(run) ?? "";
    if (updated && !keyOf(command).includes(keyOf(updated.command))) {
      return `action ${run} did not run this check's command. Use add_check for another command.`;
    }
    const present = updated ?? this.state.checks.find((check) => dateOf(check) === run);
    const earlier = [present, this.#evidence.earlierCheck(run)].flatMap((check) => check ?? []);
    const scopes = [files, ...earlier.map((check) => check.files)];
    const check: StateCheck = {
      id: present?.id ?? this.#newId("c"),
      command: [...command].slice(0, COMMAND_CHARACTERS).join(""),
      result,
      evidence,
      files: scopes.some((scope) => scope.length === 0) ? [] : union([], scopes.flat()),
      stale: false,
    };
    check.stale = this.#evidence.outdatesCheck(check);
    put(this.state.checks, present, check);
    return present?.stale && check.stale ? this.#tooOld(check.files.length > 0 ? check.files : ["."]) : undefined;
  }

  #addDeadEnd({ text, files }: Op<"add_dead_end">): undefined {
    if (this.state.dead_ends.some((known) => known.text === text)) return;
    const deadEnd = { id: this.#newId("d"), text, files: union([], files), files_changed: false };
    this.state.dead_ends.push(deadEnd);
    this.unmerged?.push(deadEnd);
  }

  #mergeDeadEnds({ ids, text }: Op<"merge_dead_ends">): string | undefined {
    const all = this.state.dead_ends;
    const merged = all.filter(({ id }) => ids.includes(id));
    if (merged.length < 2 || merged.length < ids.length)
      return "ids must name two or more dead ends, and nothing else.";
    this.unmerged ??= [...all];
    const files = [...new Set(merged.flatMap((end) => end.files))];
    const one = { id: this.#newId("d"), text, files, files_changed: merged.some((end) => end.files_changed) };
    this.state.dead_ends = [...all.filter((end) => !merged.includes(end)), one];
    return undefined;
  }

  #setPointers({ pointers }: Op<"set_pointers">): string | undefined {
    this.state.pointers = pointers;
    const bad = pointers.filter((pointer) => {
      const action = Number(pointer.match(/^action (\d+)$/)?.[1] ?? Number.NaN);
      if (!Number.isNaN(action)) return action < 1 || action > this.#evidence.lastAction;
      return /:\d|#L\d|\blines? \d/.test(pointer) || repositoryPath(pointer).startsWith("/");
    });
    const rule = "a pointer is a past action, or a path in the repository with no line number";
    return bad.length > 0 ? `${rule}: not ${bad.join(", ")}.` : undefined;
  }

  #remove({ id }: Op<"remove">): string | undefined {
    const { facts, checks } = this.state;
    const fact = facts.findIndex((entry) => entry.id === id && ["stale", "superseded"].includes(entry.status));
    const check = checks.findIndex((entry) => entry.id === id && entry.stale);
    if (fact < 0 && check < 0) return "only a stale or superseded fact, or a stale check, can be removed.";
    if (fact >= 0) facts.splice(fact, 1);
    else checks.splice(check, 1);
    return undefined;
  }

  #tooOld(files: string[]): string {
    return `the entry is stale, and needs evidence from action ${this.#evidence.lastChange(files)} or later.`;
  }

  #newId(prefix: string): string {
    let number = 1;
    while (this.#evidence.hasId(prefix + number) || this.#newIds.has(prefix + number)) number++;
    this.#newIds.add(prefix + number);
    return prefix + number;
  }
}

function isBlank(value: unknown): boolean {
  return typeof value === "string" && value.trim() === "";
}

function union(known: string[], written: string[]): string[] {
  return [...new Set([...known, ...written.map(repositoryPath)])];
}

function put<Entry>(entries: Entry[], old: Entry | undefined, entry: Entry): void {
  entries[old ? entries.indexOf(old) : entries.length] = entry;
}
