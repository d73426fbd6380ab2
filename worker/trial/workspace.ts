import { type EventOf, eventsOf, type JournalEvent, sinceRestart } from "../../src/formats/journal.ts";
import { ContainerDied } from "../docker/first-process.ts";
import { ByteStore, byteReader } from "../sandbox/byte-store.ts";
import { within } from "../sandbox/patch.ts";
import type { Sandbox } from "../sandbox/sandbox.ts";
import { jsonBytes, OutputAllowance } from "./allowance.ts";
import { shellCommand } from "./tool-command.ts";
import type { Trial } from "./trial.ts";

/** After these, an action's output has been used, and another cannot take its place. */
const USES_OUTPUT: readonly JournalEvent["type"][] = ["call", "action", "compaction", "trim"];

/** The container cannot be brought back to what the agent saw. The message says why. */
export class CannotResume extends Error {}

/** One death may be the machine's doing. Two at the same action are the agent's. */
export function killedTwice(events: readonly JournalEvent[]): boolean {
  const actions = eventsOf(events, "container_died").map((death) => death.action);
  return new Set(actions).size < actions.length;
}

/** A trial's container, kept in step with its journal. It starts, and saves changed files, in the background. */
export class Workspace implements AsyncDisposable {
  readonly #trial: Trial;
  readonly #opened: Promise<Sandbox>;
  readonly #store: ByteStore;
  readonly #allowance = new OutputAllowance();
  #idle: Promise<Sandbox>;
  #saving?: Promise<unknown>;
  #sandbox?: Sandbox;
  #failed = false;

  constructor(trial: Trial) {
    const { journal } = trial;
    this.#trial = trial;
    this.#store = new ByteStore(journal.events, (event) => journal.append(event));
    this.#opened = trial.openSandbox();
    this.#idle = this.#watch(this.#opened.then((sandbox) => this.#catchUp(sandbox)));
  }

  /** Throws if the container is known to be gone or unusable, and otherwise waits for nothing. */
  async check(): Promise<void> {
    // Any call to a dead container rejects with the cause of its death.
    if (this.#failed || this.#sandbox?.ended) await (await this.#idle).patch();
  }

  /** Resolves once the container is ready, and the journal has the files of every action. */
  idle(): Promise<Sandbox> {
    return this.#idle;
  }

  /** Resolves once the last action's files are no longer being saved, however that went. */
  async saved(): Promise<void> {
    await this.#saving?.catch(() => {});
  }

  async run(id: number, tool_call: string, command: string, tool = "bash"): Promise<void> {
    const { journal } = this.#trial;
    const sandbox = await this.idle();
    // A container that died during the model's call is not this command's doing.
    await this.check();
    const bytes = this.#allowance.bytesAfter(journal.events);
    const result = await this.#noteDeath(id, this.#execute(sandbox, { tool, command }, bytes));
    const stored = journal.append({ type: "action", id, tool_call, tool, command, ...result });
    this.#idle = this.#watch(this.#save(sandbox, id, bytes));
    this.#saving = this.#idle;
    await stored;
  }

  async patch(paths: readonly string[] | undefined) {
    const sandbox = await this.idle();
    return sandbox.patch(paths);
  }

  /** The last action's files are journalled first, since after a pause its command might not give the same again. */
  async [Symbol.asyncDispose](): Promise<void> {
    await this.#idle.catch(() => undefined);
    const sandbox = await this.#opened.catch(() => undefined);
    await sandbox?.[Symbol.asyncDispose]();
  }

  async #catchUp(sandbox: Sandbox): Promise<Sandbox> {
    this.#sandbox = sandbox;
    const { journal, image } = this.#trial;
    const { events } = journal;
    const run = sinceRestart(events);
    const saved = eventsOf(run, "files");
    const lastSaved = saved.at(-1)?.action ?? 0;
    // A run that has killed its container twice is over. Only its patch is wanted, from as much as the journal has.
    const forPatch = killedTwice(events);
    const commands = forPatch ? [] : eventsOf(run, "action").filter(hasCommand);
    const snapshots = saved.flatMap(({ snapshot }) => snapshot ?? []);
    if (snapshots.length > 0) {
      const restored = await sandbox.restore(snapshots, byteReader(events));
      const problem = beganInAnother(events, image) ? "The task's image has been pinned anew." : restored;
      if (problem && !forPatch) throw new CannotResume(problem);
    } else if (saved.length > 0) {
      // Version 1 saved only the repository. The next snapshot takes in what these commands leave elsewhere.
      for (const action of commands) if (action.id <= lastSaved) await this.#execute(sandbox, action);
      await sandbox.restoreRepository(saved.flatMap(({ changes }) => changes));
    }
    const unsaved = commands.findLast(({ id }) => id > lastSaved);
    return unsaved ? this.#runAgain(sandbox, unsaved) : sandbox;
  }

  /**
   * For an action whose files were lost. The model knows those files only by the output, so a second run with the same
   * output is as good as the first. Another output can take the first one's place until that has been used.
   */
  async #runAgain(sandbox: Sandbox, action: Command): Promise<Sandbox> {
    const { journal } = this.#trial;
    const at = journal.events.findLastIndex((event) => event.type === "action" && event.id === action.id);
    const [before, after] = [journal.events.slice(0, at), journal.events.slice(at + 1)];
    const bytes = this.#allowance.bytesAfter(before);
    const result = await this.#noteDeath(action.id, this.#execute(sandbox, action, bytes));
    if (result.output !== action.output || result.exit_code !== action.exit_code) {
      const used = after.some(({ type }) => USES_OUTPUT.includes(type));
      if (!used) await journal.append({ type: "rerun", action: action.id, ...result });
      else if (!endsInVersion1(before)) {
        throw new CannotResume(
          `The files of action ${action.id} were lost, and it gave another output when run again.`,
        );
      }
    }
    return this.#save(sandbox, action.id, bytes);
  }

  #execute(sandbox: Sandbox, action: Pick<Command, "tool" | "command">, outputBytes?: number) {
    const { config } = this.#trial;
    return sandbox.run(shellCommand(action, config), config.limits.command_seconds, outputBytes);
  }

  async #save(sandbox: Sandbox, action: number, bytes: number): Promise<Sandbox> {
    const { changes, snapshot } = await this.#noteDeath(action, sandbox.save(this.#store));
    await this.#trial.journal.append({ type: "files", action, changes: within(bytes, changes, jsonBytes), snapshot });
    return sandbox;
  }

  /** Journals a death of the container during `work` as one that `action` may have caused. */
  async #noteDeath<Value>(action: number, work: Promise<Value>): Promise<Value> {
    try {
      return await work;
    } catch (error) {
      if (error instanceof ContainerDied) await this.#trial.journal.append({ type: "container_died", action });
      throw error;
    }
  }

  #watch(work: Promise<Sandbox>): Promise<Sandbox> {
    work.catch(() => {
      this.#failed = true;
    });
    return work;
  }
}

type Command = EventOf<"action"> & { command: string };

function hasCommand(action: EventOf<"action">): action is Command {
  return action.command !== null;
}

/** A snapshot holds only what differs from the image that its run began in. */
function beganInAnother(events: readonly JournalEvent[], image: string): boolean {
  const start = eventsOf(events, "start").at(-1);
  return start !== undefined && start.image !== image && !endsInVersion1(events.slice(0, events.indexOf(start)));
}

/** A worker that wrote version 1 put no version in its claim. Its trials go on with what they have. */
function endsInVersion1(events: readonly JournalEvent[]): boolean {
  const claim = eventsOf(events, "claim").at(-1);
  return claim !== undefined && claim.version === undefined;
}
