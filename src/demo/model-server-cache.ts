import { sha256 } from "../formats/hash.ts";
import type { Conversation } from "./model-server-requests.ts";

const TOKENS_AROUND_A_MESSAGE = 4;
const SHORTEST_CACHED_PREFIX = 1024;
/** How far before a mark Claude looks for a prefix that it has stored. */
const LOOKBACK_PIECES = 20;

interface Counted {
  hash: string;
  tokens: number;
}

/**
 * Counts a request's input, and the parts that are read from the cache and written to it. As OpenAI does, it reads
 * whatever begins the last answered request with the same cache key. As Claude does, it caches only up to a mark.
 */
export function promptCache(count: (text: string) => number) {
  const lastPrompts = new Map<string, Counted[]>();
  const markedPrefixes = new Set<string>();
  return (conversation: Conversation, isClaude: boolean) => {
    const { pieces, prompt_cache_key } = conversation;
    const key = prompt_cache_key ?? sha256(pieces.slice(0, 3).join());
    const last = lastPrompts.get(key) ?? [];
    const total = { input: 0, cached: 0 };
    const prompt = pieces.map((text, index) => {
      const hash = sha256(text);
      const known = last[index]?.hash === hash ? last[index].tokens : undefined;
      const tokens = known ?? count(text) + TOKENS_AROUND_A_MESSAGE;
      if (known !== undefined && total.cached === total.input) total.cached += tokens;
      total.input += tokens;
      return { hash, tokens };
    });
    const implicit = {
      cached_input: total.cached < SHORTEST_CACHED_PREFIX ? 0 : total.cached,
      cache_write: 0,
      stored: [],
    };
    const { stored, ...cache } = isClaude ? byMarks(conversation, prompt, markedPrefixes) : implicit;
    function remember() {
      lastPrompts.set(key, prompt);
      for (const hash of stored) markedPrefixes.add(hash);
    }
    return { input: total.input, ...cache, remember };
  };
}

function byMarks({ marks, tool_choice }: Conversation, prompt: Counted[], known: ReadonlySet<string>) {
  // Another `tool_choice` makes another prefix.
  let prefix = { hash: tool_choice, tokens: 0 };
  const prefixes = prompt.map(({ hash, tokens }) => {
    prefix = { hash: sha256(prefix.hash + hash), tokens: prefix.tokens + tokens };
    return prefix;
  });
  const inSight = marks.flatMap((mark) => prefixes.slice(Math.max(0, mark - LOOKBACK_PIECES), mark + 1));
  const stored = prefixes.filter(({ tokens }, index) => marks.includes(index) && tokens >= SHORTEST_CACHED_PREFIX);
  const cached_input = Math.max(0, ...inSight.map(({ hash, tokens }) => (known.has(hash) ? tokens : 0)));
  const cache_write = Math.max(0, (stored.at(-1)?.tokens ?? 0) - cached_input);
  return { cached_input, cache_write, stored: stored.map(({ hash }) => hash) };
}
