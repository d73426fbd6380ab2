import type { IncomingHttpHeaders } from "node:http";
import type { Feature } from "../../../../src/formats/calls.ts";
import { merged } from "../../../../src/formats/extra-body.ts";
import { isObject } from "../../../../src/formats/json.ts";
import type { ModelConfig } from "../../../../src/formats/model.ts";
import type { Body } from "../../../model/api.ts";
import { APIS, withPlan } from "../../../model/encode.ts";

// All that the relay changes in an agent's request, and in the reply.

const CAP_KEYS = ["max_tokens", "max_completion_tokens", "max_output_tokens", "max_new_tokens", "n_predict"];
const SAMPLING_KEYS = ["top_p", "top_k"];
/** Headers that say how the body is to be read. Any other could choose an account, a route or a price. */
const PASSED_HEADERS = ["anthropic-beta", "anthropic-version", "openai-beta", "x-openai-internal-codex-responses-lite"];

/** The agent's own cap, where it is below the plan's. */
export function capOf(body: Body, model: ModelConfig): number {
  const asked = CAP_KEYS.map((key) => body[key]).filter((cap) => Number.isInteger(cap) && Number(cap) > 0);
  return Math.min(model.max_output_tokens, ...asked.map(Number));
}

export function plannedBody(body: Body, model: ModelConfig, unsupported: ReadonlySet<Feature>): Body {
  const cap = capOf(body, model);
  // Every cap that the agent set is replaced. One is added, unless the agent used a name that Chat servers know.
  const keys = CAP_KEYS.filter((key) => key in body);
  const hasChatCap = model.api === "chat" && ("max_tokens" in body || "max_completion_tokens" in body);
  if (!hasChatCap) keys.push(APIS[model.api].capKey(model, unsupported));
  const counts = lacksUsage(body, model) && !unsupported.has("stream_options");
  const planned = merged(withPlan(body, model, cap), {
    ...Object.fromEntries(keys.map((key) => [key, cap])),
    stream_options: counts ? { include_usage: true } : undefined,
  });
  return withOneEffort(planned, model);
}

/** On Messages, a system message may set the effort anew. */
function withOneEffort(body: Body, model: ModelConfig): Body {
  const { output_config } = APIS[model.api].planned(model);
  if (!output_config || !Array.isArray(body.messages)) return body;
  const setsEffort = (message: unknown) => isObject(message) && isObject(message.output_config);
  const messages = body.messages.map((message) => (setsEffort(message) ? merged(message, { output_config }) : message));
  return { ...body, messages };
}

export function passedHeaders(headers: IncomingHttpHeaders, model: ModelConfig): Record<string, string> {
  // The agent may ask for a version of Anthropic's API that refuses these settings. Ours takes them.
  const setsSampling = model.temperature !== null || SAMPLING_KEYS.some((key) => key in (model.extra_body ?? {}));
  const names = PASSED_HEADERS.filter((name) => headers[name] && !(setsSampling && name === "anthropic-version"));
  return Object.fromEntries(names.map((name) => [name, String(headers[name])]));
}

/** A stream of Chat Completions gives its usage only on request, and a call without it has no price. */
function lacksUsage({ stream, stream_options }: Body, model: Pick<ModelConfig, "api">): boolean {
  return (
    model.api === "chat" && stream === true && !(isObject(stream_options) && stream_options.include_usage === true)
  );
}

/** Takes out the event with the usage where only we asked for it. It has no choices, which an agent may not expect. */
export function replyFor(body: Body, model: Pick<ModelConfig, "api">, raw: string): string {
  if (!lacksUsage(body, model)) return raw;
  const isUsage = (event: string) => /"choices":\s*\[\]/.test(event) && /"usage":\s*\{/.test(event);
  return raw
    .split(/(?<=\n\r?\n)/)
    .filter((event) => !isUsage(event))
    .join("");
}
