import { spawnSync } from "node:child_process";
import { readFileSync } from "node:fs";

// A whole outside agent, which the demo runs with `agent.command`. It knows nothing of swetrial but four variables.

interface ChatToolCall {
  id: string;
  function: { name: string; arguments: string };
}

const { OPENAI_BASE_URL, OPENAI_API_KEY, SWETRIAL_MODEL, SWETRIAL_TASK_FILE = "" } = process.env;

const tools = [
  { name: "bash", parameters: { type: "object", properties: { command: { type: "string" } } } },
  { name: "submit", parameters: { type: "object", properties: {} } },
].map((tool) => ({ type: "function", function: tool }));

const messages: object[] = [
  { role: "system", content: "Fix the bug in this repository with bash, and then submit." },
  { role: "user", content: readFileSync(SWETRIAL_TASK_FILE, "utf8") },
];

async function askModel(): Promise<{ tool_calls?: ChatToolCall[] }> {
  const response = await fetch(`${OPENAI_BASE_URL}/chat/completions`, {
    method: "POST",
    headers: { authorization: `Bearer ${OPENAI_API_KEY}`, "content-type": "application/json" },
    body: JSON.stringify({ model: SWETRIAL_MODEL, messages, tools }),
  });
  const body = await response.text();
  if (!response.ok) throw new Error(body);
  return JSON.parse(body).choices[0].message;
}

for (;;) {
  const message = await askModel();
  const calls = message.tool_calls ?? [];
  if (calls.length === 0 || calls.some((call) => call.function.name === "submit")) break;
  messages.push(message);
  for (const call of calls) {
    const { command } = JSON.parse(call.function.arguments);
    console.log(`$ ${command}`);
    const { stdout, stderr } = spawnSync("bash", ["-c", command], { encoding: "utf8" });
    messages.push({ role: "tool", tool_call_id: call.id, content: stdout + stderr });
  }
}
