import type { OnRecord } from "../api/record.ts";
import { plain } from "../text/terminal-text.ts";

/** How every command that adds to the ledger ends. */
export function printRecord({ document, head, notices }: OnRecord, lines: string[]): void {
  console.log(plain([...lines, ...notices, "", `Plan: ${document}`, `Ledger head: ${head}`].join("\n")));
}
