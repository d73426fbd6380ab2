import type { Verification } from "../verify/verification.ts";
import { checkRecord } from "../verify/verify.ts";
import { locate, type ProjectOptions } from "./project.ts";

/** Checks the ledger, the plan and the results against each other. The record holds where `problems` is empty. */
export function verify(name: string, options: ProjectOptions = {}): Promise<Verification> {
  return checkRecord(locate(name, options));
}
