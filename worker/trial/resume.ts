import { eventsOf, type JournalEvent, sinceRestart } from "../../src/formats/journal.ts";
import { ContainerDied } from "../docker/first-process.ts";
import type { Journal, Trial } from "./trial.ts";
import { CannotResume, killedTwice, Workspace } from "./workspace.ts";

/**
 * Gives `work` a container with the files that the agent last saw or, where that cannot be had, journals a restart and
 * gives it a new one. `work` reads the journal through `sinceRestart`, and ends it with an `exit`.
 */
export async function inWorkspace(trial: Trial, work: (trial: Trial, workspace: Workspace) => Promise<void>) {
  const { journal, signal } = trial;
  if (eventsOf(journal.events, "exit").length > 0) return;
  try {
    if (!killedTwice(journal.events)) {
      await using workspace = await resumeOrRestart(trial);
      return await work({ ...trial, journal: withRepliesAfterFiles(journal, workspace) }, workspace);
    }
  } catch (error) {
    signal.throwIfAborted();
    if (!killedTwice(journal.events)) throw error;
  }
  await using workspace = new Workspace(trial);
  await journal.append({ type: "exit", reason: "container_killed", ...(await workspace.patch(undefined)) });
}

async function resumeOrRestart(trial: Trial): Promise<Workspace> {
  const { journal } = trial;
  const workspace = new Workspace(trial);
  // Only a run's first call overlaps the container's start, so one that cannot start costs no more than that.
  if (eventsOf(sinceRestart(journal.events), "call").length === 0) return workspace;
  try {
    await workspace.idle();
    return workspace;
  } catch (error) {
    await workspace[Symbol.asyncDispose]();
    const diesEveryTime = error instanceof ContainerDied && failedResumes(journal.events) >= 2;
    if (!(error instanceof CannotResume || diesEveryTime)) throw error;
    await journal.append({ type: "restart", reason: error.message });
    return new Workspace(trial);
  }
}

/** The attempts at the journal's end that did nothing but fail, in a run that has files to restore. */
function failedResumes(events: readonly JournalEvent[]): number {
  if (eventsOf(sinceRestart(events), "files").length === 0) return 0;
  const since = events.slice(events.findLastIndex(({ type }) => type !== "claim" && type !== "fault"));
  return since.filter(({ type }, index) => type === "fault" && since[index - 1]?.type === "claim").length;
}

/**
 * A request is sent while the last action's files are being saved. Its reply is journalled only after them, so a
 * killed worker never leaves a reply that rests on files which are lost.
 */
function withRepliesAfterFiles(journal: Journal, workspace: Workspace): Journal {
  return {
    get events() {
      return journal.events;
    },
    async append(event) {
      if (event.type === "call") await workspace.saved();
      await journal.append(event);
    },
  };
}
