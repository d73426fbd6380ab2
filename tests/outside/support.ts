import { ensureDemoImage } from "../../src/demo/image.ts";
import { connectDocker, enginePlatform } from "../../worker/docker/docker.ts";
import { openSandbox } from "../../worker/sandbox/container.ts";
import { memoryTrial } from "../agent/support.ts";
import { experiment, PRICES } from "../support/experiment.ts";

/** What the tests' agents import. `post` gives `{ status, text }`. */
const CLIENT = `
import { execSync } from "node:child_process";
import { readFileSync } from "node:fs";
export const task = readFileSync(process.env.SWETRIAL_TASK_FILE, "utf8");
export const first = [{ role: "user", content: task }];
export const bash = (command) => execSync(command, { shell: "bash", encoding: "utf8" });
export async function post(body, { path = "/v1/chat/completions", ...options } = {}) {
  const response = await fetch(process.env.ANTHROPIC_BASE_URL + path, { method: "POST", body: JSON.stringify(body), ...options });
  return { status: response.status, text: await response.text() };
}
export const say = (word, options) => post({ messages: [...first, { role: "user", content: word }] }, options);
export const report = (value) => console.log("REPORT " + JSON.stringify(value));
`;

const withClient = (program) => `import { task, first, bash, post, say, report } from "./client.mjs";\n${program}`;

/** A trial of `program` in a real container, with its journal in memory. `solve` runs it in this process. */
export async function outsideTrial(program) {
  const [docker, image] = [connectDocker(), await ensureDemoImage()];
  const trial = memoryTrial({ model: { api: "chat" }, docker, image, imageId: image });
  const files = { "client.mjs": { text: CLIENT }, "main.mjs": { text: withClient(program) } };
  const agent = { command: "$SWETRIAL_NODE $SWETRIAL_AGENT_DIR/main.mjs", files };
  const limits = { memory_gb: 1, processes: 256 };
  Object.assign(trial.config, { agent, sandbox: limits, platform: await enginePlatform(docker) });
  trial.openSandbox = (extras) => openSandbox(docker, { ...extras, image, limits, labels: {}, signal: trial.signal });
  return trial;
}

/**
 * A registered experiment in which each of `programs` is an arm's agent, with a model named after the arm.
 * A program is a module's text, or `{ program, ...keys }` with more keys of the arm.
 */
export function agents(programs, settings = {}) {
  // The agents share one folder, so that only one volume is filled.
  const files = { "agents/client.mjs": CLIENT };
  const arms = Object.entries(programs).map(([name, given]) => {
    const { program = "", ...arm } = typeof given === "string" ? { program: given } : given;
    files[`agents/${name}.mjs`] = withClient(program);
    const agent = { command: `$SWETRIAL_NODE $SWETRIAL_AGENT_DIR/${name}.mjs`, files: "agents", ...arm.agent };
    return [name, { ...arm, agent, model: { name, prices: PRICES, api: "chat", ...arm.model } }];
  });
  return experiment({ ...settings, files, arms: Object.fromEntries(arms) });
}

/** One arm's only trial. `reported` is what its agent last gave to `report`. */
export function trialOf(x, arm) {
  const journal = x.journals()[x.filesNamed("journal.jsonl").findIndex((path) => path.includes(`/tuning/${arm}/`))];
  const events = (type) => journal.filter((event) => event.type === type);
  const log = events("agent_log").at(-1)?.text ?? "";
  const reported = JSON.parse(/^REPORT (.*)/m.exec(log)?.[1] ?? "null");
  return {
    ...x.results().find((result) => result.arm === arm),
    events,
    log,
    reported,
    patch: events("exit")[0]?.patch,
  };
}
