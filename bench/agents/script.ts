import type { ModelRequest, ScriptedReply } from "../../src/demo/model-server.ts";
import { playCommands } from "../../src/demo/model-server-script.ts";

const MINI_SUBMITS = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT";

/** The arguments of each agent's shell tool, by the tool's name. */
const SHELLS: Record<string, (command: string) => object> = {
  bash: (command) => ({ command, description: "A scripted step" }),
  Bash: (command) => ({ command }),
  exec_command: (cmd) => ({ cmd, yield_time_ms: 30_000 }),
};

/** Whether an outside agent asks for a summary of its history. They all say so in a last message of their own. */
export function asksForSummary({ messages }: ModelRequest): boolean {
  const last = messages.findLast(({ role }) => role !== "system");
  const hasHistory = messages.some(({ role }) => role === "assistant");
  return hasHistory && last?.role === "user" && /\bsummary\b/i.test(last.text) && !last.text.includes("scripted_step_");
}

/** Plays the commands through whichever shell tool the agent offers, and then ends in that agent's way. */
export function playForAnyAgent(request: ModelRequest, commands: readonly (string | string[])[]): ScriptedReply {
  if (request.tools.includes("submit")) return playCommands(request, commands);
  if (asksForSummary(request)) {
    const { text } = playCommands({ ...request, tool_choice: "none" }, commands);
    return { text: `<summary>${text}</summary>` };
  }
  const isMini = request.messages.some(({ text }) => text.includes(MINI_SUBMITS));
  const ending = isMini ? ["git diff > patch.txt", `${MINI_SUBMITS} && cat patch.txt`] : [];
  const { text, tool_calls = [] } = playCommands(request, [...commands, ...ending]);
  if (tool_calls[0]?.name === "submit") return { text: "The issue is resolved." };
  const [name, argumentsFor] = Object.entries(SHELLS).find(([name]) => request.tools.includes(name)) ?? [];
  if (!name || !argumentsFor) throw new Error(`None of these is a known shell: ${request.tools.join(", ")}.`);
  const inShell = (call: (typeof tool_calls)[number]) => argumentsFor((call.arguments as { command: string }).command);
  return { text, tool_calls: tool_calls.map((call) => ({ id: call.id, name, arguments: inShell(call) })) };
}
