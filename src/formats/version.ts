// Every schema that crosses a process or a disk is in this folder. What a release has stored opens in every later one:
// a new key is optional, and is absent wherever it means the old behaviour; no stored key is renamed.
import { z } from "zod";

/** Of ledgers, indexes, journals and results, as they are written today. */
export const FORMAT_VERSION = 2;

export const Version = z.int().min(1).max(FORMAT_VERSION);
