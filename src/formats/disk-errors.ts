import { Pause } from "./errors.ts";

const FULL = "the disk is full. Free some space there";
const FORBIDDEN = "this user may not write there. Change its owner or its permissions";
const CAUSE_AND_FIX: Record<string, string> = {
  ENOSPC: FULL,
  EDQUOT: FULL,
  EFBIG: "the file has reached the largest size that is allowed. Raise `ulimit -f`, or use another disk",
  EROFS: "the disk is read-only. Make it writable, or copy the project to another disk",
  ENOENT: "its folder was moved or deleted. Leave the folder alone while a command runs",
  EACCES: FORBIDDEN,
  EPERM: FORBIDDEN,
};

/** Runs `write`, and names the path and the fix where the disk refuses. Node's own error for a full disk has no path. */
export function writingTo<Value>(path: string, write: () => Value): Value {
  try {
    return write();
  } catch (error) {
    throw asDiskError(error, path);
  }
}

export function asDiskError(error: unknown, path: string): unknown {
  const causeAndFix = CAUSE_AND_FIX[(error as NodeJS.ErrnoException | undefined)?.code ?? ""];
  if (!causeAndFix) return error;
  return new Pause(`Cannot write ${path}: ${causeAndFix}, then run the same command again.`, { cause: error });
}
