import { closest, distance } from "fastest-levenshtein";
import { Refusal } from "../formats/errors.ts";
import type { Task } from "../formats/task.ts";
import { someOf } from "../text/lists.ts";

/** The parsers of the harness that we pin. `register` must not need Python, so a test keeps this list equal to its. */
export const LOG_PARSERS =
  `ant astroid astropy bpmn_js calypso carbon cargo chart_js cucumber django doctest eslint flask googletest
  gotest gradle_custom grommet highlightjs immutable_js jekyll jest jest_json jq karma lighthouse marked
  marshmallow matplotlib maven micropython_test minitest next openlayers p5js phpunit prismjs pvlib pydicom
  pylint pytest pytest_options pytest_v2 pyvista quarto_cli react_pdf redis requests rspec_transformed_json
  ruby_unit scikit seaborn sphinx sqlfluff sympy tap vitest xarray`
    .split(/\s+/)
    .map((name) => `parse_log_${name}`);

const EVAL_TYPES = ["pass_and_fail", "fail_only"];
const MARKERS = [">>>>> Start Test Output", ">>>>> End Test Output"] as const;

/** Benchmarks that look like SWE-bench but have a harness of their own, by columns that only they have. */
const OTHER_BENCHMARKS: [name: string, columns: string[]][] = [
  ["SWE-bench Pro", ["before_repo_set_cmd", "selected_test_files_to_run", "dockerhub_tag"]],
  ["SWE-rebench", ["install_config"]],
  ["SWE-bench-Live", ["test_cmds"]],
  ["Multi-SWE-bench", ["fix_patch", "f2p_tests"]],
  ["SWE-PolyBench", ["F2P", "Dockerfile"]],
  ["R2E-Gym", ["parsed_commit_content", "expected_output_json"]],
];

/** For a row that lacks the harness's columns: says which benchmark it is from, where that can be told. */
export function refuseOtherBenchmark(row: Record<string, unknown>, place: string): void {
  const name = otherBenchmark(row);
  if (name === undefined) return;
  throw new Refusal(
    `${place} looks like a task of ${name}, which has a harness of its own and is not graded here.\n` +
      "Use verified, lite, full or multilingual, or give each task the columns in docs/own-tasks.md. " +
      "To analyse verdicts from that harness, use: swetrial report FILE",
  );
}

function otherBenchmark(row: Record<string, unknown>): string | undefined {
  const known = OTHER_BENCHMARKS.find(([, columns]) => columns.some((column) => column in row));
  if (known) return known[0];
  // These two name their image in another column, and SWE-smith has no version.
  if ("image_name" in row && !("version" in row)) return "SWE-smith";
  return "docker_image" in row && "meta" in row ? "SWE-rebench" : undefined;
}

/** Refuses tasks on which the harness could never see a test pass, before a model is paid to solve them. */
export function refuseUngradable(tasks: readonly Task[]): void {
  const faulty = tasks.filter(gradingProblem);
  const [first, ...others] = faulty;
  if (!first) return;
  const more = others.length > 0 ? ` Check these too: ${someOf(others.map((task) => task.instance_id))}.` : "";
  throw new Refusal(
    `${first.instance_id} cannot be graded: ${gradingProblem(first)}\nCorrect the dataset: see docs/own-tasks.md.${more}`,
  );
}

function gradingProblem({ eval_script, log_parser, eval_type }: Task): string | undefined {
  if (!LOG_PARSERS.includes(log_parser)) {
    return `the harness has no log_parser ${JSON.stringify(log_parser.slice(0, 60))}. ${parserHint(log_parser)}`;
  }
  if (!EVAL_TYPES.includes(eval_type)) return `its eval_type must be ${EVAL_TYPES.join(" or ")}.`;
  return scriptProblem(eval_script);
}

function parserHint(given: string): string {
  const wanted = `parse_log_${given
    .slice(0, 60)
    .toLowerCase()
    .replace(/^parse_log_/, "")}`;
  const nearest = closest(wanted, LOG_PARSERS);
  if (distance(wanted, nearest) <= 2) return `Did you mean ${nearest}?`;
  return "Common ones are parse_log_pytest, parse_log_jest, parse_log_gotest, parse_log_cargo and parse_log_tap.";
}

function scriptProblem(script: string): string | undefined {
  const commands = script.replace(/^[ \t]*#.*$/gm, "");
  const [start, end] = [commands.indexOf(MARKERS[0]), commands.lastIndexOf(MARKERS[1])];
  if (start >= 0 && end > start) return undefined;
  return (
    "its eval_script lacks the markers that the harness looks for, so even a right patch would fail. " +
    `Put the line echo '${MARKERS[0]}' before the test command, and echo '${MARKERS[1]}' after it.`
  );
}
