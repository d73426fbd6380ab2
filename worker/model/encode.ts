import type { Feature } from "../../src/formats/calls.ts";
import { eventsOf } from "../../src/formats/journal.ts";
import type { Body } from "./api.ts";
import { APIS, withPlan } from "./apis.ts";
import type { Call } from "./attempt.ts";
import type { Caller } from "./caller.ts";
import type { ModelRequest } from "./request.ts";

const CLAUDE = /claude|anthropic/i;

/** A request of our own as a call on the arm's API. It follows from the journal, so it is the same after a resume. */
export function callFor(request: ModelRequest, caller: Caller): Call {
  const { purpose, estimate, max_output_tokens } = request;
  return { purpose, estimate, max_output_tokens, body: (unsupported) => encode(request, caller, unsupported) };
}

function encode(request: ModelRequest, { key, config, journal }: Caller, unsupported: ReadonlySet<Feature>): Body {
  const { model } = config;
  const api = APIS[model.api];
  const calls = eventsOf(journal.events, "call");
  const claude =
    CLAUDE.test(model.name) || calls.some(({ served }) => served?.claude || CLAUDE.test(served?.model ?? ""));
  // Claude's cache misses when `tool_choice` changes, so it is only asked to call no tool, until it calls one.
  const disobeyed = calls.some(({ purpose, reply }) => purpose === "compaction" && reply.tool_calls.length > 0);
  const settings = { ...model, cache_key: key, unsupported, claude, forbid_tools: !claude || disobeyed };
  const stream = !unsupported.has("stream");
  const counted = stream && model.api === "chat" && !unsupported.has("stream_options");
  const head = {
    [api.capKey(model, unsupported)]: request.max_output_tokens,
    stream: stream || undefined,
    stream_options: counted ? { include_usage: true } : undefined,
  };
  return withPlan({ ...head, ...api.encode(request, settings) }, model, request.max_output_tokens);
}
