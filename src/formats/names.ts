import { z } from "zod";
import { Refusal } from "./errors.ts";

const SAFE = /^[A-Za-z0-9]([A-Za-z0-9._-]{0,118}[A-Za-z0-9_-])?$/;
/** Windows' device names, and the file that lies beside the tasks' folders. */
const TAKEN = /^(con|prn|aux|nul|com\d|lpt\d)(\.|$)|^config\.json$/i;

export const NAME_RULE =
  "cannot name a folder; use up to 120 of A-Z, a-z, 0-9, '.', '_' and '-', starting with a letter or digit";

/** Arms and tasks name folders as they are. */
export const FolderName = z.string().refine((name) => SAFE.test(name) && !TAKEN.test(name) && !name.includes(".."), {
  error: NAME_RULE,
});

/** The first two names that would share a folder, on a disk that ignores letter case too. */
export function findClash(names: Iterable<string>): [string, string] | undefined {
  const seen = new Map<string, string>();
  for (const name of names) {
    const earlier = seen.get(name.toLowerCase());
    if (earlier !== undefined) return [earlier, name];
    seen.set(name.toLowerCase(), name);
  }
  return undefined;
}

/** An experiment's name, as given on the command line. */
export function checkName(name: string): string {
  if (name === "published") throw new Refusal("`report published` is the published table. Choose another name.");
  if (FolderName.safeParse(name).success) return name;
  const meant = /([^/\\]+)\.ya?ml$/.exec(name)?.[1];
  throw new Refusal(meant ? `Give the experiment's name, not its file: ${meant}` : `"${name}" ${NAME_RULE}.`);
}
