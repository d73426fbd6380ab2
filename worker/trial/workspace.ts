import { eventsOf, type JournalEvent } from "../../src/formats/journal.ts";
import { ContainerDied, type Sandbox } from "../sandbox/sandbox.ts";
import { shellCommand } from "./tool-command.ts";
import type { Trial } from "./trial.ts";

/** Whether one action has killed the container twice. */
export function killedTwice(events: readonly JournalEvent[]): boolean {
  const blamed = eventsOf(events, "container_died").map((death) => death.action);
  return new Set(blamed).size < blamed.length;
}

/** A trial's container, kept in step with its journal. It starts, and finds changed files, in the background. */
export class Workspace implements AsyncDisposable {
  readonly #trial: Trial;
  readonly #opened: Promise<Sandbox>;
  #idle: Promise<Sandbox>;
  #sandbox?: Sandbox;
  #failed = false;

  constructor(trial: Trial) {
    this.#trial = trial;
    this.#opened = trial.openSandbox();
    this.#idle = this.#watch(this.#opened.then((sandbox) => this.#catchUp(sandbox)));
  }

  /** Throws if the container is known to be gone or unusable, and otherwise waits for nothing. */
  async check(): Promise<void> {
    if (this.#failed || this.#sandbox?.ended) await (await this.#idle).changes();
  }

  /** Resolves once the container is ready, and the journal has the changed files of every action. */
  idle(): Promise<Sandbox> {
    return this.#idle;
  }

  async run(id: number, tool_call: string, command: string, tool = "bash"): Promise<void> {
    const { journal, config } = this.#trial;
    const sandbox = await this.idle();
    // A container that died during the model's call is not this command's doing.
    await this.check();
    const started = performance.now();
    const result = await this.#blame(
      id,
      sandbox.run(shellCommand({ tool, command }, config), config.limits.command_seconds),
    );
    const ms = Math.round(performance.now() - started);
    const stored = journal.append({ type: "action", id, tool_call, tool, command, ...result, ms });
    this.#idle = this.#watch(this.#track(sandbox, id));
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

  /** Reruns the journalled commands for their effects outside the repository, and restores the repository itself. */
  async #catchUp(sandbox: Sandbox): Promise<Sandbox> {
    const { journal, config } = this.#trial;
    this.#sandbox = sandbox;
    const tracked = eventsOf(journal.events, "files");
    const lastTracked = tracked.at(-1)?.action ?? 0;
    const commands = killedTwice(journal.events) ? [] : eventsOf(journal.events, "action");
    const rerun = (tool: string, command: string) =>
      sandbox.run(shellCommand({ tool, command }, config), config.limits.command_seconds);
    for (const { id, tool, command } of commands) if (command !== null && id <= lastTracked) await rerun(tool, command);
    if (lastTracked > 0) await sandbox.restore(tracked.flatMap((files) => files.changes));
    const untracked = commands.findLast(({ id, command }) => command !== null && id > lastTracked);
    if (!untracked) return sandbox;
    await this.#blame(untracked.id, rerun(untracked.tool, untracked.command ?? ""));
    return this.#track(sandbox, untracked.id);
  }

  async #track(sandbox: Sandbox, action: number): Promise<Sandbox> {
    const changes = await this.#blame(action, sandbox.changes());
    await this.#trial.journal.append({ type: "files", action, changes });
    return sandbox;
  }

  /** Only an action that has never run to its end is blamed for a death. */
  async #blame<Value>(action: number, work: Promise<Value>): Promise<Value> {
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
