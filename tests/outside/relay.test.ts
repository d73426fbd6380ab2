import { afterAll, beforeAll, describe, expect, test } from "vitest";
import { until } from "../../rig/until.ts";
import { demoFixes } from "../../src/demo/tasks.ts";
import { RUN } from "../support/experiment.ts";
import { agents, trialOf } from "./support.ts";

const KEY = "sk-0123456789-the-real-key";
const WINDOW = 50_000;

/** Runs the commands that the model gives, on one API, streamed or not. */
const LOOPS = {
  chat: `const messages = [{ role: "system", content: "Be brief." }, ...first];
    for (;;) {
      const { message } = JSON.parse((await post({ messages })).text).choices[0];
      const [call] = message.tool_calls;
      if (call.function.name === "submit") break;
      const content = bash(JSON.parse(call.function.arguments).command);
      messages.push(message, { role: "tool", tool_call_id: call.id, content });
    }
    bash("mkdir .claude notes; echo x | tee .claude/settings.json notes/plan.md .aider.history kept.md");
    console.log("All done.");`,
  responses: `const input = [...first];
    for (;;) {
      const { text } = await post({ input, instructions: "Be brief.", stream: true }, { path: "/v1/responses" });
      const { output } = JSON.parse(text.trim().split("data: ").at(-1)).response;
      const call = output.at(-1);
      if (call.name === "submit") break;
      const result = bash(JSON.parse(call.arguments).command);
      input.push(...output, { type: "function_call_output", call_id: call.call_id, output: result });
    }`,
  messages: `const messages = [...first];
    for (;;) {
      const body = { messages, system: [{ type: "text", text: "Be brief." }], max_tokens: 500 };
      const { content } = JSON.parse((await post(body, { path: "/v1/messages?beta=true" })).text);
      const call = content.at(-1);
      if (call.name === "submit") break;
      const result = { type: "tool_result", tool_use_id: call.id, content: bash(call.input.command) };
      messages.push({ role: "assistant", content }, { role: "user", content: [result] });
    }`,
};

const PROGRAMS = {
  chat: { program: LOOPS.chat, agent: { litter: ["notes/*.md"] } },
  responses: { program: LOOPS.responses, model: { api: "responses" } },
  messages: { program: LOOPS.messages, model: { api: "messages" } },
  curious: {
    model: { name: "scripted", temperature: 0.25, extra_body: { top_p: 0.5 } },
    agent: { env: { MOOD: 1 } },
    program: `const headers = { "anthropic-beta": "new-thing", "openai-organization": "other" };
      const own = await post({ messages: first, model: "dear", temperature: 1, max_tokens: 1e6, seed: 7 }, { headers });
      const streamed = await post({ messages: first, stream: true });
      const echoes = [await say("echo"), await post({ messages: [...first, { role: "user", content: "echo" }], stream: true })];
      const refused = [
        await post({ messages: first, tools: [{ type: "web_search" }] }),
        await post({ input: first }, { path: "/v1/responses" }),
        await post({ input: "text" }, { path: "/v1/embeddings" }),
        await post({ messages: first, padding: "x".repeat(16e6) }),
      ];
      const models = await (await fetch(process.env.OPENAI_BASE_URL + "/models")).json();
      const world = bash("env; ls /sys/class/net; touch $SWETRIAL_AGENT_DIR/new $SWETRIAL_NODE 2>&1 || true");
      report({ own, streamed, echoes, refused, models, world });`,
  },
  impatient: `const retried = await say("slow", { signal: AbortSignal.timeout(300) }).catch(() => say("slow"));
    report([retried.status, (await say("slow")).status]);`,
  unlucky: {
    // The rate limit alone lasts longer than this.
    limits: { trial_minutes: 0.09 },
    program: `report(await post({ messages: [...first, { role: "user", content: "faults" }], stream: true }));`,
  },
  crowd: { limits: { steps: 5 }, program: `await Promise.all(Array.from({ length: 8 }, () => say("together")));` },
  spender: {
    limits: { cost_per_task: 0.05 },
    program: `bash("echo early > early.txt"); await Promise.all(Array.from({ length: 8 }, () => say("dear")));`,
  },
  sleeper: { limits: { trial_minutes: 0.03 }, agent: { command: "echo late > late.txt; sleep 600" } },
  hoarder: `let history = task;
    for (let step = 0; step < 30; step++) {
      history += Array.from({ length: 200 }, (_, line) => "step " + step + " line " + line).join();
      await post({ messages: [{ role: "user", content: history + "What next?" }] });
    }`,
  overflower: `await say("once"); report(await say("long ".repeat(${WINDOW}))); process.exit(1);`,
  crasher: `await say("once");
    bash("pkill -9 -x swetrial-relay");
    const again = () => say("twice").catch(() => bash("sleep 0.1") || again());
    await again();
    process.exit(3);`,
};

describe("agents behind the relay, in one run", () => {
  const seen = [];
  const faults = [
    { status: 500 },
    { text: "Half", stream: "breaks" },
    { status: 429, headers: { "retry-after": "6" } },
  ];
  let x: Awaited<ReturnType<typeof agents>>;
  const arm = (name) => trialOf(x, name);

  async function meddle(request, reply) {
    seen.push(request);
    const word = request.messages.at(-1).text;
    if (word === "echo") return { text: `Your key is ${KEY}.` };
    if (word === "slow") return { text: "At last.", delay_ms: 1500 };
    if (word === "faults") return faults.shift() ?? { text: "Whole." };
    if (word === "dear") return { text: "Dear.", usage: { output: 2000 } };
    // These are answered only if they overlap.
    if (word === "together") await until(() => requestsOf("crowd").length >= 5);
    return reply;
  }
  const requestsOf = (name) => seen.filter(({ model }) => model === name);

  beforeAll(async () => {
    x = await agents(PROGRAMS, { commands: ["echo hello", "echo $SHELLKIT_HOME"], meddle, key: KEY, window: WINDOW });
    await x.ok(...RUN, "--concurrency", "4");
  }, 300_000);
  afterAll(() => x?.[Symbol.asyncDispose]());

  test.for(Object.keys(LOOPS))("an agent on %s solves its task, and its steps are journalled as ours are", (api) => {
    const trial = arm(api);
    expect(trial).toMatchObject({ exit_reason: "submitted", resolved: true, measures: { steps: 4 } });
    expect(trial.events("start")).toMatchObject([{ system: "Be brief.", task: x.rows[0].problem_statement }]);
    expect(trial.events("message")).toEqual([]);
    expect(trial.events("action")).toMatchObject([
      { id: 1, tool: "bash", command: "echo hello", output: "hello\n" },
      { id: 2, output: "/testbed\n" },
      { id: 3, command: demoFixes()[x.rows[0].instance_id].right },
    ]);
  });

  test("our bill is the server's, but for the stream that broke, and the results verify", async () => {
    const broken = arm("unlucky")
      .events("call_failed")
      .filter((failed) => failed.possibly_billed);
    const unconfirmed = x.billed() - x.results().reduce((sum, { cost }) => sum + cost, 0);
    expect(broken).toHaveLength(1);
    expect(unconfirmed).toBeGreaterThan(0);
    expect(unconfirmed).toBeLessThanOrEqual(broken[0].reserved);
    expect(x.events("call")).toHaveLength(x.server.totals.calls - 1);
    await x.ok("verify", "x");
  });

  test("`show` gives the commands and their outputs, and the agent's own log is kept", async () => {
    const shown = await x.ok("show", "x", x.rows[0].instance_id, "--arm", "chat", "--split", "tuning");
    expect(shown).toMatch(/echo \$SHELLKIT_HOME.*\/testbed/s);
    expect(arm("chat").log).toContain("All done.");
  });

  test("the agent's litter stays out of its patch, and its other new files stay in", () => {
    const { patch, log } = arm("chat");
    expect(patch.match(/(?<=^\+\+\+ b\/).*/gm)).toEqual(["kept.md", demoFixes()[x.rows[0].instance_id].file]);
    expect(log).toContain(".aider.history, .claude/settings.json, notes/plan.md");
  });

  test("a request changes only in what the plan holds", () => {
    const [{ body, headers }] = requestsOf("scripted");
    const messages = [{ role: "user", content: x.rows[0].problem_statement }];
    const planned = { model: "scripted", temperature: 0.25, top_p: 0.5, max_tokens: 2048 };
    expect(JSON.parse(body)).toEqual({ messages, seed: 7, ...planned });
    expect(headers).toMatchObject({ "anthropic-beta": "new-thing", authorization: `Bearer ${KEY}` });
    expect(headers["openai-organization"]).toBeUndefined();
    expect(requestsOf("chat")[0].max_output_tokens).toBe(2048);
    expect(requestsOf("messages")[0].max_output_tokens).toBe(500);
  });

  test("a stream is priced even where the agent asks for no usage, and the agent gets none", () => {
    const trial = arm("curious");
    expect(trial.events("call")[1].cost).toBeGreaterThan(0);
    expect(trial.reported.streamed.text).toMatch(/^data: .*data: \[DONE\]\s*$/s);
    expect(trial.reported.streamed.text).not.toContain("prompt_tokens");
  });

  test("the container has no key, no network and no way to change the agent", () => {
    const { reported, log } = arm("curious");
    for (const echo of reported.echoes) expect(echo.text).toContain("Your key is [key].");
    expect(log).not.toContain(KEY);
    expect(reported.world).toMatch(/^OPENAI_API_KEY=dummy$/m);
    expect(reported.world).toMatch(/^MOOD=1$/m);
    expect(reported.world).toMatch(/=.*\nlo\n(touch: .*Read-only file system\n){2}$/);
  });

  test("a provider's tool, another API, another path and too large a request are refused, with the reason", () => {
    const { reported, log } = arm("curious");
    expect(reported.refused.map(({ status }) => status)).toEqual([400, 404, 404, 413]);
    expect(log).toMatch(/tools\.0 \(web_search\) is not a tool.*set model\.api to responses.*embeddings.*16 MB/s);
    expect(requestsOf("scripted")).toHaveLength(4);
  });

  test("the list of models gives the window", () => {
    expect(arm("curious").reported.models.data).toMatchObject([{ id: "scripted", context_window: WINDOW }]);
  });

  test("an agent's own retries cost nothing, and a repeat of an answered request is a new call", () => {
    expect(arm("impatient").reported).toEqual([200, 200]);
    expect(requestsOf("impatient")).toHaveLength(2);
  });

  test("the provider's faults never reach the agent, nor count against its time", () => {
    const trial = arm("unlucky");
    expect(trial).toMatchObject({ exit_reason: "submitted", measures: { steps: 1 }, reported: { status: 200 } });
    expect(trial.reported.text).toContain("Whole.");
    expect(trial.reported.text).not.toContain("Half");
  });

  test("calls that overlap get no further than the limits", () => {
    expect(arm("crowd")).toMatchObject({ exit_reason: "step_limit", measures: { steps: 5 } });
    expect(requestsOf("crowd")).toHaveLength(5);
    expect(arm("spender")).toMatchObject({ exit_reason: "cost_limit", measures: { steps: 2 } });
    expect(arm("spender").patch).toContain("+early");
  });

  test("at the time limit the agent is killed, and its patch is graded", () => {
    expect(arm("sleeper")).toMatchObject({ exit_reason: "time_limit", outcome: "unresolved" });
    expect(arm("sleeper").patch).toContain("+late");
  });

  test("a history that is one growing message is journalled once", () => {
    const trial = arm("hoarder");
    const texts = [trial.events("start")[0].task, ...trial.events("message").map(({ text }) => text)].join();
    expect(texts).toContain("step 29 line 199");
    expect(texts.length).toBeLessThan(1.1 * requestsOf("hoarder").at(-1).body.length);
  });

  test("an overflow reaches the agent in the server's words", () => {
    expect(arm("overflower")).toMatchObject({ exit_reason: "context_overflow", reported: { status: 400 } });
    expect(arm("overflower").reported.text).toContain("maximum context length");
  });

  test("an agent that kills the forwarder gets a new one, and its own failure is scored", () => {
    expect(arm("crasher")).toMatchObject({ exit_reason: "agent_error", restarts: 0, measures: { steps: 2 } });
    expect(arm("crasher").events("agent_log")).toMatchObject([{ exit_code: 3 }]);
  });
});
