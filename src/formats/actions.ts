import { z } from "zod";
import { event } from "./event.ts";

export const FileChange = z.object({
  /** Relative to the repository's root. */
  path: z.string(),
  /** A git mode such as 100644 or 120000; null for a deleted file. */
  mode: z.string().nullable(),
  /** Base64; null for a deleted file, and past the journal's cap. */
  content: z.string().nullable(),
});
export type FileChange = z.infer<typeof FileChange>;

/** What the journal holds of the task's container. */
export const ACTION_EVENTS = [
  /** One tool call, but for `submit`, which leads to `exit`. `id` counts actions from 1, so that it does not depend on retries and takeovers. */
  event("action", {
    id: z.int().positive(),
    tool_call: z.string(),
    tool: z.string(),
    /** Null for anything but a shell command. */
    command: z.string().nullable(),
    output: z.string(),
    exit_code: z.int().nullable(),
    timed_out: z.boolean(),
    ms: z.number(),
  }),
  /** The repository's files that a shell action changed. It follows every such action, before the next one. */
  event("files", { action: z.int().positive(), changes: z.array(FileChange) }),
  /** The container died while this action ran, or before its files were known. */
  event("container_died", { action: z.int().positive() }),
] as const;
