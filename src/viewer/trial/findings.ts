import { CAUSES, type Cause } from "../../analysis/failures.ts";
import type { EventOf, Verdict } from "../../formats/journal.ts";
import { failingTestsIn } from "../../results/failing-tests.ts";
import { count } from "../../text/figures.ts";
import type { Part, Section } from "../data/trial.ts";
import { bothEnds, note, quoted } from "./parts.ts";

const MAX_LOG_CHARACTERS = 200_000;
const MAX_NAMED_TESTS = 100;
/** In a longer output than this the reason is hard to find, so the first failures are picked out of it. */
const SHORT_OUTPUT_LINES = 100;
const PICKED_FAILURES = 3;

/** The harness's markers, as the traced script prints them around the tests' own output. */
const TESTS_START = /^.*>>>>> Start Test Output.*\n/m;
const TESTS_END = /^.*>>>>> End Test Output/m;
/** The harness logs the patch tool's words after this, up to its next entry or its own traceback. */
const APPLY_FAILURE = />>>>> Patch Apply Failed:\n([\s\S]*?)(?=^\d{4}-\d\d-\d\d \d\d:|(?![\s\S]))/m;
/** How pytest, sympy, unittest and Django, TAP, Go, Jest and Cargo open their account of one failure. */
const OPENING = /^(__+ .*_$|(FAIL|ERROR): |not ok |\s*--- FAIL: |\s*● |---- .* stdout ----$)/;
const MAX_ACCOUNT_LINES = 60;

/** Why the trial failed, in the words of the harness and of the tests. */
export function gradingSection({ files }: Verdict, cause: Cause | null): Section {
  const failing = failingTestsIn(files["report.json"] ?? "");
  const [output = "", log = ""] = [files["test_output.txt"], files["run_instance.log"]];
  const rejection = APPLY_FAILURE.exec(log)?.[1] ?? "";
  const lines = output.split(/\r?\n/);
  const picked =
    failing && lines.length > SHORT_OUTPUT_LINES ? [...failing.target, ...failing.other].slice(0, PICKED_FAILURES) : [];
  const stored = (label: string, text: string, file: string, folded: boolean) =>
    quoted("output", bothEnds(text, MAX_LOG_CHARACTERS, `grading/${file}`), { label, folded });
  return {
    kind: "grading",
    title: cause ? `Why it failed: ${CAUSES[cause].label.toLowerCase()}` : "Grading",
    parts: [
      note(cause ? CAUSES[cause].meaning : "Every target test passes, and no other test broke."),
      ...testNames("Target tests that still fail (FAIL_TO_PASS)", failing?.target),
      ...testNames("Tests that passed before and now fail (PASS_TO_PASS)", failing?.other),
      ...picked.flatMap((test) => stored(`How ${test} failed`, accountOf(test, lines), "test_output.txt", false)),
      ...stored("Why the patch was rejected", rejection, "run_instance.log", false),
      ...stored("Test output", failing ? testsOwn(output) : output, "test_output.txt", cause === null),
      ...stored("The harness's log", log, "run_instance.log", output !== "" || rejection !== ""),
    ],
  };
}

export function patchSection({ patch, left_out }: EventOf<"exit">): Section {
  const leftOut = left_out.length > 0 ? [note(`Left out: ${left_out.join(", ")}`)] : [];
  return {
    kind: "patch",
    title: "Patch",
    parts: [patch === "" ? note("Empty.") : { kind: "diff", text: patch }, ...leftOut],
  };
}

function testNames(label: string, tests: readonly string[] = []): Part[] {
  const more = tests.length > MAX_NAMED_TESTS ? [`and ${count(tests.length - MAX_NAMED_TESTS)} more`] : [];
  return quoted("output", [...tests.slice(0, MAX_NAMED_TESTS), ...more].join("\n"), { label });
}

/** Without the set-up before the tests, which is long and seldom the reason. */
function testsOwn(output: string): string {
  const start = TESTS_START.exec(output);
  const rest = start ? output.slice(start.index + start[0].length) : output;
  return rest.slice(0, TESTS_END.exec(rest)?.index);
}

/** What a test run says of one failing test, or nothing where it is not known how that runner says it. */
function accountOf(test: string, lines: readonly string[]): string {
  const words = wordsOf(test.split("::").at(-1) ?? test);
  const start = lines.findIndex((line) => OPENING.test(line) && words.every((word) => wordsOf(line).includes(word)));
  if (start < 0 || words.length === 0) return "";
  const next = lines.findIndex((line, index) => index > start && (OPENING.test(line) || line.startsWith("=====")));
  const account = lines.slice(start, next < 0 ? undefined : next);
  // A traceback ends with its error.
  return (
    account.length > MAX_ACCOUNT_LINES ? [account[0], "[...]", ...account.slice(-MAX_ACCOUNT_LINES)] : account
  ).join("\n");
}

function wordsOf(text: string): string[] {
  return text.match(/\w+/g) ?? [];
}
