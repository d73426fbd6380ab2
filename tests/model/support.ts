import { once } from "node:events";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { text } from "node:stream/consumers";
import { vi } from "vitest";
import { noArmEvidence } from "../../src/formats/evidence.ts";
import { NO_SPEND, spendAfter } from "../../src/formats/spend.ts";
import { KEY } from "../agent/support.ts";

export const APIS = ["responses", "chat", "messages"];
export const CHAT = { model: { api: "chat" } };

export const caseText = (name) => readFileSync(new URL(`cases/${name}`, import.meta.url), "utf8");
export const caseOf = (name) => JSON.parse(caseText(name));

export const raw = (body) => ({ status: 200, body });
export const stream = (...events) =>
  raw(events.map((event) => `data: ${typeof event === "string" ? event : JSON.stringify(event)}\n\n`).join(""));
export const LS = { id: "c1", type: "function", function: { name: "bash", arguments: '{"command":"ls"}' } };
/** A whole Chat reply that calls `ls`. */
export const chatReply = (fields = {}, message = { tool_calls: [LS] }) =>
  raw({ choices: [{ message, finish_reason: "tool_calls" }], ...fields });

export const sent = (trial, index) => JSON.parse(trial.requests.at(index).body);
export const typesOf = (trial) => trial.journal.events.map(({ type }) => type);
export const spendOf = (trial) => trial.journal.events.reduce(spendAfter, NO_SPEND);
export const isProbe = (request) => request.messages[0].text.includes("test of the connection");
/** How many replies a request holds. */
export const stepOf = (request) => request.messages.filter(({ role }) => role === "assistant").length;

/** Settings for a trial whose arm has shown `facts`; by default, nothing. */
export const arm = (facts = {}) => ({ evidence: async () => ({ ...noArmEvidence(), ...facts }) });
/** An arm in which another task has had steps of up to `largest` tokens answered. */
export const workingArm = (largest = 100_000) => arm({ answered: { step: ["task-2"] }, largest, readable_at: 0 });

/** A server of the test's own as the model of this process. `answer` gets each request with its `body` read. */
export async function serveHttp(answer) {
  const server = createServer(async (request, response) =>
    answer(Object.assign(request, { body: await text(request) }), response),
  );
  await once(server.listen(0, "127.0.0.1"), "listening");
  const { port } = server.address();
  vi.stubEnv("OPENAI_API_KEY", KEY);
  vi.stubEnv("OPENAI_BASE_URL", `http://127.0.0.1:${port}/v1/`);
  async function close() {
    server.closeAllConnections();
    await new Promise((resolve) => server.close(resolve));
  }
  return { server, port, [Symbol.asyncDispose]: close };
}
