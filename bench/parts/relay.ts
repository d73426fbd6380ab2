import { run } from "../../rig/shell.ts";
import { frozenExperiment, type Trial } from "../../rig/swetrial.ts";
import { eventsOf } from "../../src/formats/journal.ts";
import { median } from "../measure.ts";
import { copies, modelPlaying, type Part } from "./part.ts";

/** The size of a request some way into a trial. */
const REQUEST_BYTES = 100_000;

/** Times calls as an agent sees them, and prints the median. `url` and `calls` come before it. */
const TIMER = `
const messages = [{ role: "user", content: "x".repeat(${REQUEST_BYTES}) }];
const body = JSON.stringify({ model: "scripted", messages, stream: true });
const times = [];
while (times.length < calls) {
  const start = performance.now();
  const response = await fetch(url + "/chat/completions", { method: "POST", body });
  if (!(await response.text()).includes("[DONE]")) throw new Error("No reply.");
  times.push(performance.now() - start);
}
console.log(times.sort((a, b) => a - b)[calls >> 1]);`;

/** The time, by bash's own clock, and one call, without which the trial would be a fault of the set-up. */
const CLOCK = `echo $EPOCHREALTIME
exec 3<>/dev/tcp/127.0.0.1/\${ANTHROPIC_BASE_URL##*:}
printf 'POST /v1/chat/completions HTTP/1.0\\r\\nContent-Length: 15\\r\\n\\r\\n{"messages":[]}' >&3; cat <&3`;

const chat = { api: "chat" };

/** What the relay adds: to the time until a trial's first command runs, and to a call. */
export const relay: Part = async ({ tasks: [task], short }) => {
  const [trials, calls] = short ? [3, 20] : [7, 200];
  await using model = await modelPlaying(() => ["echo $EPOCHREALTIME"]);

  const arms = { ours: {}, outside: { agent: { command: CLOCK }, model: chat } };
  const opening = await frozenExperiment(copies(task, trials), model.url, { arms });
  await opening.run(1);
  const openingOf = (arm: string) => median(opening.trials().flatMap((one) => (one.arm === arm ? msToOpen(one) : [])));
  const [open_ours_ms, open_outside_ms] = [openingOf("ours"), openingOf("outside")];

  const timer = (url: string) => `const url = ${url}, calls = ${calls};${TIMER}`;
  const agent = {
    command: '$SWETRIAL_NODE --input-type=module -e "$TIMER"',
    env: { TIMER: timer("process.env.OPENAI_BASE_URL") },
  };
  const settings = { arms: { timer: { agent, model: chat } }, limits: { steps: calls, cost_per_task: null } };
  const calling = await frozenExperiment([task], model.url, settings);
  await calling.run(1);
  const call_relayed_ms = Number(logOf(calling.trials()[0] as Trial));
  const call_direct_ms = Number(await run(process.execPath, ["--input-type=module", "-e", timer(`"${model.url}"`)]));
  return {
    open_ours_ms,
    open_outside_ms,
    open_added_ms: open_outside_ms - open_ours_ms,
    call_direct_ms,
    call_relayed_ms,
    call_added_ms: call_relayed_ms - call_direct_ms,
  };
};

/** From the worker's claim to the first command's own reading of the clock. */
function msToOpen(trial: Trial): number {
  const events = trial.events();
  const printed = eventsOf(events, "action")[0]?.output ?? logOf(trial);
  return Number.parseFloat(printed) * 1000 - (eventsOf(events, "claim")[0]?.at ?? Number.NaN);
}

function logOf(trial: Trial): string {
  return eventsOf(trial.events(), "agent_log")[0]?.text ?? "";
}
