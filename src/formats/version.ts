// Every schema that crosses a process or a disk is in this folder. What a release has stored opens in every later one:
// a new key is optional, and is absent wherever it means the old behaviour; no stored key is renamed.

import { z } from "zod";
import { Refusal } from "./errors.ts";

/** Of ledgers, indexes, journals and results, as they are written today. */
export const FORMAT_VERSION = 2;

export const Version = z.int().min(1).max(FORMAT_VERSION);

/** A file from a later release may fail any check, and is not damaged for that. Call this before the checks. */
export function refuseNewer(stored: unknown, place: string): void {
  const version = (stored as { version?: unknown } | null | undefined)?.version;
  if (typeof version !== "number" || version <= FORMAT_VERSION) return;
  throw new FromNewerRelease(
    `${place} was written by a newer release of swetrial, in format version ${version}. Upgrade swetrial to read it.`,
  );
}

export class FromNewerRelease extends Refusal {}
