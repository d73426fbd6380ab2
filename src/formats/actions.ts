import { z } from "zod";
import { event } from "./event.ts";

export const FileChange = z.object({
  /** Relative to the repository's root. */
  path: z.string(),
  /** A git mode such as 100644 or 120000; null for a deleted file. */
  mode: z.string().nullable(),
  /** In version 1 only. Base64; null for a deleted file, and past that version's cap. */
  content: z.string().nullable().optional(),
});
export type FileChange = z.infer<typeof FileChange>;

/** Bytes, as ranges of the chunks in a journal's `bytes` events. A range is its first chunk, from 0, and a count. */
export const Chunks = z.array(z.tuple([z.int().nonnegative(), z.int().positive()]));
export type Chunks = z.infer<typeof Chunks>;

/** A file, folder or link anywhere in the container. */
export const SavedFile = z.object({
  /** Absolute, with one character for each byte, since a name need not be UTF-8. */
  path: z.string(),
  /** As `find -type` has it. */
  type: z.string(),
  mode: z.int(),
  uid: z.int(),
  gid: z.int(),
  /** Seconds since 1970, with more digits than a number holds. */
  mtime: z.string(),
  /** The same for hard links to one file. */
  inode: z.string().optional(),
  /** A file's bytes, a link's target, or the names in a folder with a NUL after each. Null where it was not saved. */
  content: Chunks.nullable(),
});
export type SavedFile = z.infer<typeof SavedFile>;

/** The container after an action. */
export const Snapshot = z.object({
  /** JSON of the `SavedFile`s that are new or changed since the last snapshot. Null where they were too many. */
  files: Chunks.nullable(),
  /** Whether a process of the agent's was still running. */
  running: z.boolean(),
});
export type Snapshot = z.infer<typeof Snapshot>;

const RESULT = { output: z.string(), exit_code: z.int().nullable(), timed_out: z.boolean(), ms: z.number() };

/** What the journal holds of the task's container. */
export const ACTION_EVENTS = [
  /** A tool call other than `submit`. `id` counts actions from 1, so that it does not depend on retries and takeovers. */
  event("action", {
    id: z.int().positive(),
    tool_call: z.string(),
    tool: z.string(),
    /** Null for a tool that does not run in the container. */
    command: z.string().nullable(),
    ...RESULT,
  }),
  /** An action's files were lost before the model had answered, so it ran again. This result replaces the first. */
  event("rerun", { action: z.int().positive(), ...RESULT }),
  /** Chunks of files, each stored once in a journal. `data` is all of them together, deflated, in base64. */
  event("bytes", { sizes: z.array(z.int().positive()), data: z.string() }),
  /** It follows every action that has a command, before the next one. */
  event("files", {
    action: z.int().positive(),
    /** The repository's files that the action changed, or the first of them where they are very many. */
    changes: z.array(FileChange),
    /** From version 2. */
    snapshot: Snapshot.optional(),
  }),
  /** The container died while this action ran, or before its files were saved. */
  event("container_died", { action: z.int().positive() }),
] as const;

type ContainerEvent = z.infer<(typeof ACTION_EVENTS)[number]>;

/** One run's events, with the result of each `rerun` in its action. */
export function withReruns<Event extends { type: string }>(run: readonly Event[]): readonly Event[] {
  const is = <Type extends ContainerEvent["type"]>(event: { type: string }, type: Type) =>
    event.type === type ? (event as Extract<ContainerEvent, { type: Type }>) : undefined;
  const reruns = run.flatMap((event) => is(event, "rerun") ?? []);
  if (reruns.length === 0) return run;
  return run.map((event) => {
    const rerun = reruns.findLast(({ action }) => action === is(event, "action")?.id);
    if (!rerun) return event;
    const { output, exit_code, timed_out, ms } = rerun;
    return { ...event, output, exit_code, timed_out, ms };
  });
}
