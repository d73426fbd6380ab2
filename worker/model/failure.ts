import type { Feature } from "../../src/formats/calls.ts";
import { messageOf } from "../../src/formats/errors.ts";

interface Exchange {
  /** Null where the connection failed; `body` then says how. */
  status: number | null;
  body: string;
  headers: Record<string, unknown>;
}

/** Carries a failed exchange whole through the SDK, which drops error bodies that are not in OpenAI's form. */
export class HttpFailure extends Error {
  readonly exchange: Exchange;

  constructor(exchange: Exchange) {
    super("The request failed.");
    this.exchange = exchange;
  }
}

export interface Failure {
  kind: "overflow" | "rate_limit" | "transient" | "unreachable" | "rejected" | Blocker;
  status: number | null;
  message: string;
  possibly_billed: boolean;
  retry_after_ms: number | null;
}

/** What only a person can mend. */
type Blocker = "key" | "quota" | "address" | "setting";

const OVERFLOW = anyOf(
  "context_length_exceeded",
  "maximum (context|model|allowed) length",
  "exceeds the context window",
  "exceed the configured limit",
  "context length is only",
  "longer than the model.{1,6}s context length",
  "exceed_context_size_error",
  "exceeds the available context size",
  "prompt is too long",
  "exceed context limit",
  "request_too_large",
  "exceeds the maximum number of tokens",
  "ContextWindowExceededError",
);
const QUOTA = anyOf("insufficient_quota", "credit.balance", "(spend|usage)_limit_exceeded", "request too large for");
const KEY = anyOf("api.?key", "invalid_encrypted_content");
const CONTENT = anyOf("invalid_prompt", "content.(filter|policy)", "moderation", "flagged");
const SETTING = anyOf(
  "reasoning.effort",
  "temperature",
  "max_\\w*tokens",
  "tool.choice",
  "unsupported",
  "not support",
  "model.not.found",
  "(invalid|unknown|valid) model",
  "model .{0,80}not exist",
);
const NEVER_CONNECTED =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT|ERR_SSL_WRONG|\w*CERT|UNABLE_TO)|connect E/;
/** The server itself says that it did no work. A gateway's 502 or 504 cannot know. */
const UNBILLED_FAULTS = [500, 501, 503, 529];

const UNSUPPORTED: [Feature, RegExp][] = [
  ["prompt_cache_key", /prompt_cache_key/],
  ["encrypted_reasoning", /encrypted.content.{0,40}not supported|reasoning\.encrypted_content/i],
  ["output_cap_name", /(unsupported|unknown|unrecognized|extra_forbidden).{0,60}max_(completion_)?tokens/i],
];

export function classify(error: unknown): Failure {
  const cause = (error as Error).cause ?? error;
  const unreadable = { status: 200, body: `The reply could not be read: ${messageOf(cause)}`, headers: {} };
  const { status, body, headers } = cause instanceof HttpFailure ? cause.exchange : unreadable;
  const kind = cause instanceof HttpFailure ? kindOf(status, body) : "transient";
  return {
    kind,
    status,
    message: status === null ? body : `HTTP ${status}: ${body}`,
    possibly_billed: kind === "transient" && !UNBILLED_FAULTS.includes(status ?? 0),
    retry_after_ms: retryAfter(headers),
  };
}

function kindOf(status: number | null, body: string): Failure["kind"] {
  if (status === null) return NEVER_CONNECTED.test(body) ? "unreachable" : "transient";
  if (status === 200 && /"code": ?(402|"insufficient_quota")/.test(body)) return "quota";
  if (status === 200 && /"code": ?(429|"rate_limit_exceeded")/.test(body)) return "rate_limit";
  if (status === 402 || ([400, 429].includes(status) && QUOTA.test(body))) return "quota";
  if (status === 429) return "rate_limit";
  if (OVERFLOW.test(body)) return "overflow";
  if (status === 200) return body.trimStart().startsWith("<") ? "address" : "transient";
  if (status >= 500 || status === 408 || status === 409) return "transient";
  if (status < 400 || status === 404 || status === 405) return "address";
  if (CONTENT.test(body)) return "rejected";
  if (status === 401 || status === 403 || KEY.test(body)) return "key";
  return SETTING.test(body) ? "setting" : "rejected";
}

/** The optional parts of a request that may be why it failed, likeliest first. Refusals of a schema vary too much to list. */
export function suspects({ kind, message }: Failure): Feature[] {
  const refused = kind === "rejected" || kind === "setting";
  const named = UNSUPPORTED.filter(([, pattern]) => refused && pattern.test(message)).map(([feature]) => feature);
  return refused || /schema|grammar|response_format/.test(message) ? [...named, "schema"] : [];
}

/** Whether an overflow says that the output cap was counted against the window. */
export function blamesOutput({ message }: Failure): boolean {
  return /(in|for) the (completion|output)|output tokens|max_\w*tokens/.test(message);
}

function retryAfter(headers: Exchange["headers"]): number | null {
  const after = String(headers["retry-after"]);
  const readings = [Number(headers["retry-after-ms"]), Number(after) * 1000, Date.parse(after) - Date.now()];
  const ms = readings.find(Number.isFinite);
  return ms === undefined ? null : Math.max(0, Math.ceil(ms));
}

function anyOf(...patterns: string[]): RegExp {
  return new RegExp(patterns.join("|"), "i");
}
