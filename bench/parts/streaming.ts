import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text as readText } from "node:stream/consumers";
import { framesOf, WRITERS } from "../../src/demo/model-server-replies.ts";
import { VERSION_1_DEFAULTS } from "../../src/formats/defaults.ts";
import { ApiName, type ModelConfig } from "../../src/formats/model.ts";
import { callFor } from "../../worker/model/encode.ts";
import { MeteredCalls } from "../../worker/model/metered-call.ts";
import { probeRequest } from "../../worker/model/probe.ts";
import { callerOutsideTrials } from "../../worker/model/test-call.ts";
import { median } from "../measure.ts";
import type { Part } from "./part.ts";

/** A step's reply, and a very long one. A fragment is about a token. */
const FRAGMENTS = [100, 16_000];

/**
 * What streaming adds to one metered call, on each API. The scripted reply is made beforehand and arrives all at once,
 * so this is the client's whole work, none of it hidden behind a model's writing.
 */
export const streaming: Part = async ({ short }) => {
  let answer = { whole: "", streamed: "" };
  await using server = createServer(async (request, response) => {
    response.end(JSON.parse(await readText(request)).stream ? answer.streamed : answer.whole);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  process.env.SCRIPTED_BASE_URL = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  process.env.SCRIPTED_API_KEY = "scripted-key-0123456789";
  const figures: Record<string, number> = {};
  for (const api of ApiName.options) {
    for (const fragments of FRAGMENTS) {
      answer = replyOf(api, fragments);
      const times = { streamed: [] as number[], whole: [] as number[] };
      for (let round = 0; round < (short ? 3 : Math.max(15, 30_000 / fragments)); round++) {
        times.streamed.push(await timeCall(api, true));
        times.whole.push(await timeCall(api, false));
      }
      figures[`${api}_${fragments}_fragments_added_ms`] = median(times.streamed) - median(times.whole);
    }
  }
  server.closeAllConnections();
  return figures;
};

function replyOf(api: ApiName, fragments: number) {
  const usage = { input: 100, cached_input: 0, cache_write: 0, output: fragments, reasoning: 0 };
  const said = { text: "word".repeat(fragments), reasoning: "", tool_calls: [], cut_off: false };
  const { whole, events } = WRITERS[api]({ ...said, id: "1", model: "scripted", usage, fragment: 4 });
  return { whole: JSON.stringify(whole), streamed: framesOf(events()).join("") };
}

async function timeCall(api: ApiName, stream: boolean): Promise<number> {
  const settings = { reasoning_effort: null, temperature: null, max_output_tokens: 16_384, prices: null };
  const model: ModelConfig = { provider: "scripted", name: "scripted", api, ...settings };
  const caller = callerOutsideTrials({ model, limits: VERSION_1_DEFAULTS.limits }, new AbortController().signal);
  const call = callFor(probeRequest(model.max_output_tokens), caller);
  const calls = new MeteredCalls(caller);
  const started = performance.now();
  await calls.send({ ...call, body: () => call.body(new Set(stream ? [] : ["stream"])) });
  return performance.now() - started;
}
