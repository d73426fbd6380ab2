import type { ModelRequest, ScriptedReply } from "./model-server.ts";

/**
 * Plays a list of shell commands, one a step, and then submits. An inner list is one step of parallel calls.
 * Its place comes from the request alone, so it is the same after a retry, a takeover or a compaction.
 */
export function playCommands(request: ModelRequest, commands: readonly (string | string[])[]): ScriptedReply {
  const done = stepsDone(request);
  if (isCompaction(request)) return { text: compact(request, `Go on after scripted_step_${done}.`) };
  const step = commands[done];
  const id = `scripted_step_${done + 1}`;
  if (step === undefined) return { tool_calls: [{ id, name: "submit", arguments: {} }] };
  return {
    text: id,
    tool_calls: [step].flat().map((command, index) => ({ id: `${id}_${index}`, name: "bash", arguments: { command } })),
  };
}

/** Claude is asked for no tool call in words alone, since another `tool_choice` would lose its cache. */
export function isCompaction({ tool_choice, messages }: ModelRequest): boolean {
  const last = messages.at(-1);
  return (
    tool_choice === "none" || (messages.length > 2 && last?.role === "user" && /\bcall no tool\b/i.test(last.text))
  );
}

/** The user's opening messages, which hold the problem statement, by which a script tells tasks apart. */
export function taskOf({ messages }: ModelRequest): string {
  const firstReply = messages.findIndex(({ role }) => role === "assistant");
  const opening = firstReply < 0 ? messages : messages.slice(0, firstReply);
  return opening.flatMap(({ role, text }) => (role === "user" ? text : [])).join("\n");
}

function stepsDone({ messages }: ModelRequest): number {
  const marks = messages.flatMap(({ role, text }) => (role === "tool" ? [] : text));
  const steps = marks.flatMap((mark) => [...mark.matchAll(/scripted_step_(\d+)/g)].map((match) => Number(match[1])));
  return Math.max(0, ...steps);
}

function compact({ messages }: ModelRequest, next_action: string): string {
  const version = messages.at(-1)?.text.match(/"base_version": (\d+)/)?.[1];
  if (version === undefined) return next_action;
  const evidence = Number(messages.at(-2)?.text.match(/^\[action (\d+)\]/)?.[1]);
  const fact = {
    op: "add_fact",
    text: "The last command ran.",
    status: "observed",
    evidence: [evidence],
    files: ["."],
  };
  // Where the newest steps were left out of the request, the last action in sight may be outdated.
  const current = evidence && !messages.at(-1)?.text.includes("scripted_step_");
  const operations = [
    ...(current ? [fact] : []),
    { op: "add_condition", text: "Every scripted command has run." },
    { op: "set_plan", plan: ["Run the remaining scripted commands.", "Submit."], next_action },
  ];
  return JSON.stringify({ base_version: Number(version), operations });
}
