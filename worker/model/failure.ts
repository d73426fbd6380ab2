import type { Feature, Usage } from "../../src/formats/calls.ts";
import { messageOf } from "../../src/formats/errors.ts";
import type { Body } from "./api.ts";
import { isUserAfterTool } from "./chat.ts";

// Sorts what went wrong with one request. Known wordings are only shortcuts. A refusal in other words is of the kind
// `refusal`, which retries.ts puts to the test, so that no unknown failure is held against the model.

export interface CallFailure {
  kind:
    | "overflow"
    | "bad_tool_call"
    | "refusal"
    | "rate_limit"
    /** Larger than the account's rate limit lets any one request be. */
    | "too_large"
    | "transient"
    | "unreachable"
    // Only a person can mend these three.
    | "key"
    | "quota"
    | "address";
  /** What a refusal's words suggest. */
  hint?: "filter" | "size" | "key" | "setting";
  status: number | null;
  body: string;
  possibly_billed: boolean;
  retry_after_ms: number | null;
  /** Where the server counted the call all the same. */
  usage?: Usage;
}

/** Characters. The rest of an error is dropped. */
export const LONGEST_ERROR = 64 * 1024;

/** A server's error, or a connection's. */
interface HttpError {
  /** Null where the connection failed; `body` then says how. */
  status: number | null;
  body: string;
  headers: Record<string, unknown>;
}

/** Carries an error whole through the SDKs, which drop error bodies that are not in their makers' form. */
export class HttpFailure extends Error {
  readonly details: HttpError;

  constructor(details: HttpError) {
    // The SDKs drop an error whose message speaks of a timeout, so the server's words must not be in it.
    super("The request failed.");
    this.details = { ...details, body: details.body.slice(0, LONGEST_ERROR) };
  }
}

export function brokenConnection(thrown: Error): HttpFailure {
  // Where a host has several addresses and none answers, Node's error has no message, but one error for each.
  const error: NodeJS.ErrnoException = thrown instanceof AggregateError ? thrown.errors[0] : thrown;
  const stalled = /^UND_ERR_(BODY|HEADERS)_TIMEOUT$/.test(error.code ?? "");
  const said = stalled ? "The server fell silent. If it is only slow, raise SWETRIAL_STALL_SECONDS." : error.message;
  return new HttpFailure({ status: null, body: `${error.code ?? error.name} ${said}`, headers: {} });
}

export const OVERFLOW = anyOf(
  "context.?(length|window|size).?exceed",
  "exceeds?.(the )?(available )?context.(window|size|limit)",
  "maximum (context|model|allowed|prompt) length",
  "exceed(ed)? (the configured|model token) limit",
  "context length is only",
  "longer than the model.{1,6}s context length",
  "prompt is too long",
  "range of input length",
  "request_too_large",
  "exceeds the maximum number of tokens",
);
export const BAD_TOOL_CALL = anyOf(
  "tool.use.failed",
  "failed_generation",
  "schema_enforcement_failed",
  "malformed.(function|tool).call",
  "(pars|decod)\\w{0,9} (the |an? )?(model.s |generated )?(tool|function).?call",
  "(tool|function).?call.{0,30}(pars(e|ing) (error|fail)|(could not|cannot) be (parsed|read))",
  "failed to parse input at pos",
);
const QUOTA = anyOf("insufficient_quota", "credit.balance", "(spend|usage)_limit_exceeded");
const THROTTLED = anyOf("rate.?limit", "throttl", "too many requests");
/** How the APIs' own error types say that the fault is the server's. */
const SERVER_FAULT = /"(type|code)": ?"(server|internal|internal_server|api|overloaded|timeout)_error"/;
const TOO_LARGE = anyOf("request too large for", "must be reduced");
export const FILTER = anyOf(
  "invalid_prompt",
  "content.(filter|policy)",
  '"code": ?"[a-z_]+_policy',
  "moderation",
  "flagged",
  "safety",
  "^refusal$",
);
const KEY = anyOf("api.?key", "invalid_encrypted_content");
const SETTING = anyOf(
  "effort",
  "thinking",
  "temperature",
  "max_\\w{0,20}tokens",
  "tool.choice",
  "unsupported",
  "not support",
  "model.not.found",
  "(invalid|unknown|valid) model",
  "model .{0,80}not exist",
);
/** The characters at the start of an error, which are the server's own words and no quotation. */
const OPENING = 200;
const NEVER_CONNECTED =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT|ERR_SSL_WRONG|\w*CERT|UNABLE_TO)|connect E|before secure TLS|Proxy (response|Auth)/;
/** The server itself says that it did no work. A gateway's 502 or 504 cannot know. */
const UNBILLED_FAULTS = [500, 501, 503, 529];
/** The server was busy, or did not finish, whatever it was doing at the time. */
const PASSING_FAULTS = [408, 409, 421, 423, 424, 425, 498, 499, 503, 504, 529];

/** Sorts an error of sending a request or of reading its reply. */
export function classify(error: unknown): CallFailure {
  const cause = error instanceof HttpFailure ? error : ((error as Error).cause ?? error);
  const unreadable = { status: 200, body: `The reply could not be read: ${messageOf(cause)}`, headers: {} };
  const { status, body, headers } = cause instanceof HttpFailure ? cause.details : unreadable;
  const meant = status === 200 ? statusMeant(body) : status;
  const kind = cause instanceof HttpFailure ? kindOf(meant, body) : "transient";
  return {
    kind,
    hint: kind === "refusal" ? hintOf(meant, body) : undefined,
    status,
    body,
    // A refusal in a stream may come after much of the reply.
    possibly_billed:
      (status === 200 && kind === "refusal") || (kind === "transient" && !UNBILLED_FAULTS.includes(status ?? 0)),
    retry_after_ms: retryAfter(headers),
  };
}

/** The status that fits an error which came with status 200, or in a stream. */
function statusMeant(body: string): number {
  if (body.trimStart().startsWith("<")) return 404;
  const code = /"(?:code|status|status_code)": ?"?([45]\d\d)\b/.exec(body)?.[1];
  if (code) return Number(code);
  if (THROTTLED.test(body) || QUOTA.test(body)) return 429;
  if (SERVER_FAULT.test(body)) return 502;
  return /invalid_(request|image)|bad.?request/i.test(body) || FILTER.test(body) ? 400 : 502;
}

function kindOf(status: number | null, body: string): CallFailure["kind"] {
  if (status === null) return NEVER_CONNECTED.test(body) ? "unreachable" : "transient";
  if (status === 402 || (status < 500 && QUOTA.test(body))) return "quota";
  if (status === 429) return isAboveRateLimit(body) ? "too_large" : "rate_limit";
  if (status === 413 && /per.min|rate.limit/i.test(body)) return "too_large";
  if (OVERFLOW.test(body)) return "overflow";
  if (PASSING_FAULTS.includes(status)) return "transient";
  if (BAD_TOOL_CALL.test(body)) return "bad_tool_call";
  if (status >= 500) return "transient";
  if (status < 400 || status === 404 || status === 405) return "address";
  if (status === 407) return "unreachable";
  if (status === 401) return "key";
  // A refusal may quote the request, and a task's code may well speak of throttling.
  return THROTTLED.test(body.slice(0, OPENING)) ? "rate_limit" : "refusal";
}

function isAboveRateLimit(body: string): boolean {
  const figure = (name: string) =>
    Number(new RegExp(`${name}\\W{1,5}(\\d+(,\\d{3})*)`, "i").exec(body)?.[1]?.replaceAll(",", ""));
  return TOO_LARGE.test(body) || (/token|tpm/i.test(body) && figure("requested") > figure("limit"));
}

function hintOf(status: number | null, body: string): CallFailure["hint"] {
  if (status === 413) return "size";
  if (FILTER.test(body)) return "filter";
  if (status === 403 || KEY.test(body)) return "key";
  return SETTING.test(body) ? "setting" : undefined;
}

const UNSUPPORTED: [Feature, RegExp][] = [
  ["prompt_cache_key", /prompt_cache_key/],
  ["encrypted_reasoning", /encrypted.content.{0,40}not supported|reasoning\.encrypted_content/i],
  ["output_cap_name", /(unsupported|unknown|unrecognized|extra_forbidden).{0,60}max_(completion_)?tokens/i],
  ["stream_options", /stream_options|include_usage/],
  ["stream", /\bstream(ing)?\b/i],
  ["cache_control", /cache_control/],
];

/** The optional parts of `sent` that may be why it was refused, likeliest first. */
export function suspects({ kind, hint, status, body }: CallFailure, sent: Body): Feature[] {
  if (kind !== "refusal" || status === 200 || hint === "filter" || hint === "size") return [];
  const named = UNSUPPORTED.filter(([, pattern]) => pattern.test(body)).map(([feature]) => feature);
  // Refusals of this order vary too much to list, and trying the other order costs nothing.
  const inOddOrder = Array.isArray(sent.messages) && sent.messages.some(isUserAfterTool);
  return inOddOrder ? [...named, "user_after_tool"] : named;
}

/** Whether an overflow says that the output cap was counted against the window. */
export function blamesOutput({ body }: CallFailure): boolean {
  return /(in|for) the (completion|output)|output tokens|max_\w{0,20}tokens/.test(body);
}

function retryAfter(headers: HttpError["headers"]): number | null {
  const after = String(headers["retry-after"]);
  const readings = [Number(headers["retry-after-ms"]), Number(after) * 1000, Date.parse(after) - Date.now()];
  const ms = readings.find(Number.isFinite);
  return ms === undefined ? null : Math.max(0, Math.ceil(ms));
}

function anyOf(...patterns: string[]): RegExp {
  return new RegExp(patterns.join("|"), "i");
}
