/** What well-known agents leave in the folder that they work in. */
const USUAL_LITTER = [".aider*", ".claude/", ".codex/", ".gemini/", ".opencode/", ".openhands/", ".pi/", ".qwen/"];

const NEW_FILE = /^diff --git "?a\/(.+?)"? "?b\/\1"?\nnew file mode /;

/** Takes the new files that match a pattern out of a patch. A change to a file of the repository always stays. */
export function withoutLitter(patch: string, patterns: readonly string[]): { patch: string; litter: string[] } {
  const all = [...USUAL_LITTER, ...patterns];
  const litter: string[] = [];
  const kept = patch.split(/(?<=\n)(?=diff --git )/).filter((section) => {
    const path = NEW_FILE.exec(section)?.[1];
    if (path === undefined || !all.some((pattern) => matches(pattern, path))) return true;
    litter.push(path);
    return false;
  });
  return { patch: kept.join(""), litter };
}

/** As in .gitignore, with `*` as the only wildcard: a pattern with no slash before its end matches at any depth. */
function matches(pattern: string, path: string): boolean {
  const wanted = pattern.split("/").filter(Boolean);
  const names = path.split("/").slice(0, pattern.endsWith("/") ? -1 : undefined);
  const matchesFrom = (start: number) => wanted.every((glob, index) => fits(glob, names[start + index]));
  if (wanted.length === 0) return false;
  return pattern.slice(0, -1).includes("/") ? matchesFrom(0) : names.some((_, start) => matchesFrom(start));
}

/** A regular expression would take too long on a pattern with many stars. */
function fits(glob: string, name: string | undefined): boolean {
  const [first = "", ...rest] = glob.split("*");
  const last = rest.pop();
  if (last === undefined || !name?.startsWith(first)) return glob === name;
  let at = first.length;
  for (const part of rest) {
    const found = name.indexOf(part, at);
    if (found < 0) return false;
    at = found + part.length;
  }
  return name.slice(at).endsWith(last);
}
