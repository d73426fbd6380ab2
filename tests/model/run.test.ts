import { expect, test } from "vitest";
import { taskOf } from "../../src/demo/model-server-script.ts";
import { refusal } from "../agent/support.ts";
import { experiment, RUN } from "../support/experiment.ts";
import { caseText, stepOf } from "./support.ts";

// What needs the evidence of a whole arm, through the real commands.

const endsOf = (x) =>
  x
    .results()
    .map(({ exit_reason, outcome }) => `${exit_reason} ${outcome}`)
    .sort();

test.concurrent("one trial's lasting failures hold no other up, and are judged by what the others showed", async () => {
  let unlucky = "";
  let failure = refusal(429, "Request too large for scripted on tokens per min (TPM): Limit 30000, Requested 45000.");
  let glitches = 2;
  function meddle(request, reply) {
    unlucky ||= taskOf(request);
    if (glitches-- > 0) return { finish: null, usage: { input: 0 } };
    if (taskOf(request) === unlucky && stepOf(request) === 1) return failure;
    const usage = { input: 2000 + request.input_tokens, cached_input: 0 };
    return { ...reply, model: stepOf(request) < 2 ? "scripted-may" : "scripted-june", usage };
  }
  await using x = await experiment({ tasks: 3, meddle });
  const first = await x.run(...RUN, "--concurrency", "1");
  const { instance_id } = x.rows.find((row) => unlucky.includes(row.problem_statement.trim()));
  expect([first.code, endsOf(x)], first.stderr).toEqual([1, ["submitted resolved", "submitted resolved"]]);
  expect(first.stderr).toMatch(new RegExp(`Paused. full ${instance_id}: .*rate limit.*\n.*Limit 30000`));
  const notices = [
    /model changed in mid-run: full was answered by scripted-may, and by scripted-june/,
    /cache was never hit in full/,
  ];
  for (const notice of notices) expect(first.stderr).toMatch(notice);

  // Only that trial is left, and Redis is gone.
  failure = refusal(400, "Verboten.");
  await x.ok(...RUN);
  expect(endsOf(x)).toEqual(["refused empty_patch", "submitted resolved", "submitted resolved"]);
  const report = JSON.parse(await x.ok("report", "x", "--format", "json"));
  expect(report.arms[0]).toMatchObject({ rate: 2 / 3, refused: 1, refused_bounds: [2 / 3, 1] });
  for (const notice of notices) expect(report.notices.join("\n")).toMatch(notice);
  expect(report.provenance.spend).toMatchObject({ confirmed: expect.closeTo(x.billed(), 9), possibly_billed: 0 });
  await x.ok("verify", "x");
});

test.concurrent("a wrong tool parser pauses the run with nothing scored, and leaves no mark once it is mended", async () => {
  let asText = true;
  await using x = await experiment({
    meddle: () => (asText ? { text: caseText("tool-call-as-text.txt") } : undefined),
  });
  const { code, stderr } = await x.run(...RUN);
  expect([code, x.results()]).toEqual([1, []]);
  expect(stderr).toMatch(/Paused.*left the call as text.*parser/);
  asText = false;
  await x.ok(...RUN);
  expect(endsOf(x)).toEqual(["submitted resolved"]);
  expect(x.results()).toMatchObject([{ restarts: 1, measures: { steps: 3 } }]);
});
