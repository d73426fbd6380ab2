import type { Served, Usage } from "../../src/formats/calls.ts";
import { snakeCase } from "../../src/formats/extra-body.ts";
import { isObject } from "../../src/formats/json.ts";

/** Each provider has its own names for the parts of a count, so a part is known by the words in its name. */
const CACHE_WRITE = /cach.*(writ|creat)|(writ|creat).*cach/;
const CACHE_READ = /cached|cache_tokens|cach.*(read|hit)|(read|hit).*cach/;
const REASONING = /reason|thought|think/;
const NO_PART = /miss|un_?cached|no[nt]_?cached|cost|price|_ms$|ratio|percent/;
const LONGEST_NAME = 200;

/**
 * Reads any of the three APIs' `usage`. It gives null where a count is missing or senseless.
 * `cacheApart` is for an API whose `input_tokens` leaves the cached tokens out.
 */
export function usageOf(raw: unknown, { cacheApart = false } = {}): Usage | null {
  if (!isObject(raw)) return null;
  const total = isCount(raw.total_tokens) ? raw.total_tokens : undefined;
  const isApart = cacheApart && isCount(raw.input_tokens);
  const read = isApart ? raw.input_tokens : eitherOf(raw.prompt_tokens, raw.input_tokens);
  const written = eitherOf(raw.completion_tokens, raw.output_tokens) ?? (total === undefined ? undefined : 0);
  if (!isCount(read) || !isCount(written)) return null;
  const counts = countsIn(raw).filter(([name]) => !NO_PART.test(name));
  const largest = (isPart: (name: string) => boolean) =>
    Math.max(0, ...counts.map(([name, count]) => (isPart(name) ? count : 0)));
  const cache_write = largest((name) => CACHE_WRITE.test(name));
  const cached_input = largest((name) => CACHE_READ.test(name) && !CACHE_WRITE.test(name));
  const reasoning = largest((name) => REASONING.test(name));
  const cache = cached_input + cache_write;
  const leavesCacheOut = isApart || cache > read || total === read + cache + written;
  const input = leavesCacheOut ? read + cache : read;
  // Some servers bill reasoning that only their total shows, or only its own count.
  const rest = (total ?? 0) - input;
  const itemised = reasoning > written ? written + reasoning : written;
  const output = rest >= Math.max(written, reasoning) ? rest : itemised;
  return { input, cached_input, cache_write, output, reasoning };
}

/** What a whole reply says of who answered it. */
export function servedOf(whole: unknown): Served {
  const reply = isObject(whole) ? whole : {};
  const usage = isObject(reply.usage) ? reply.usage : {};
  const name = (value: unknown) => (typeof value === "string" && value ? value.slice(0, LONGEST_NAME) : undefined);
  return {
    model: name(reply.model),
    host: name(reply.provider),
    tier: name(usage.speed === "fast" ? usage.speed : (reply.service_tier ?? usage.service_tier)),
    charge: typeof usage.cost === "number" && usage.cost >= 0 ? usage.cost : undefined,
    claude: "prompt_tokens" in usage && "cache_creation_input_tokens" in usage ? true : undefined,
  };
}

/** A gateway may give a count under the names of two APIs, and leave one of them at 0. */
function eitherOf(one: unknown, other: unknown): unknown {
  return one || (other ?? one);
}

function isCount(value: unknown): value is number {
  return Number.isSafeInteger(value) && Number(value) >= 0;
}

/** Every count in `usage`, named by its path. */
function countsIn(usage: Record<string, unknown>, path = ""): [string, number][] {
  return Object.entries(usage).flatMap(([key, value]): [string, number][] => {
    const name = path + snakeCase(key);
    if (isObject(value)) return countsIn(value, `${name}.`);
    return isCount(value) ? [[name, value]] : [];
  });
}
