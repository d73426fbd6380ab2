/** How pytest, sympy, unittest and Django, TAP, Go, Jest and Cargo open their account of one failure. */
const OPENING = /^(__+ .*_$|(FAIL|ERROR): |not ok |\s*--- FAIL: |\s*● |---- .* stdout ----$)/;
const MAX_LINES = 60;

/** What a test run says of one failing test, or nothing where it is not known how that runner says it. */
export function accountOf(test: string, lines: readonly string[]): string {
  const words = wordsOf(test.split("::").at(-1) ?? test);
  const start = lines.findIndex((line) => OPENING.test(line) && words.every((word) => wordsOf(line).includes(word)));
  if (start < 0 || words.length === 0) return "";
  const next = lines.findIndex((line, index) => index > start && (OPENING.test(line) || line.startsWith("=====")));
  const account = lines.slice(start, next < 0 ? undefined : next);
  // A traceback ends with its error.
  return (account.length > MAX_LINES ? [account[0], "[...]", ...account.slice(-MAX_LINES)] : account).join("\n");
}

function wordsOf(text: string): string[] {
  return text.match(/\w+/g) ?? [];
}
