import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { text as readText } from "node:stream/consumers";
import { setTimeout as sleep } from "node:timers/promises";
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
const USUAL_FRAGMENTS = 100;
const MOST_FRAGMENTS = 16_000;
/** Long enough for the client to take in all that came before. */
const WRITING_MS = 200;

/**
 * What streaming adds to one metered call, on each API. In `burst`, the scripted reply arrives all at once, so it is
 * the client's whole work. In `tail`, the last events come later, as from a model, and it is the wait after them.
 */
export const streaming: Part = async ({ short }) => {
  let answer = { whole: "", frames: [""], body: "", pause: false };
  let lastSentAt = 0;
  await using server = createServer(async (request, response) => {
    const { stream } = JSON.parse(await readText(request));
    lastSentAt = performance.now();
    if (stream) response.write(answer.body);
    if (answer.pause) lastSentAt = await sleep(WRITING_MS).then(() => performance.now());
    response.end(stream ? answer.frames.slice(-3).join("") : answer.whole);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  process.env.SCRIPTED_BASE_URL = `http://127.0.0.1:${(server.address() as AddressInfo).port}/v1`;
  process.env.SCRIPTED_API_KEY = "scripted-key-0123456789";

  async function added(api: ApiName, rounds: number): Promise<number> {
    const times = { streamed: [] as number[], whole: [] as number[] };
    for (let round = 0; round < (short ? 2 : rounds); round++) {
      times.streamed.push(await call(api, true).then(() => performance.now() - lastSentAt));
      times.whole.push(await call(api, false).then(() => performance.now() - lastSentAt));
    }
    return median(times.streamed) - median(times.whole);
  }

  const figures: Record<string, number> = {};
  for (const api of ApiName.options) {
    answer = { ...replyOf(api, USUAL_FRAGMENTS), pause: false };
    figures[`${api}_step_burst_ms`] = await added(api, 300);
    answer = { ...replyOf(api, MOST_FRAGMENTS), pause: false };
    figures[`${api}_16000_burst_ms`] = await added(api, 15);
    answer.pause = true;
    figures[`${api}_16000_tail_ms`] = await added(api, 11);
  }
  server.closeAllConnections();
  return figures;
};

function replyOf(api: ApiName, fragments: number) {
  const usage = { input: 100, cached_input: 0, cache_write: 0, output: fragments, reasoning: 0 };
  const said = { text: "word".repeat(fragments), reasoning: "", tool_calls: [], cut_off: false };
  const { whole, events } = WRITERS[api]({ ...said, id: "1", model: "scripted", usage, fragment: 4 });
  const frames = framesOf(events());
  return { whole: JSON.stringify(whole), frames, body: frames.slice(0, -3).join("") };
}

async function call(api: ApiName, stream: boolean): Promise<void> {
  const settings = { reasoning_effort: null, temperature: null, max_output_tokens: 16_384, prices: null };
  const model: ModelConfig = { provider: "scripted", name: "scripted", api, ...settings };
  const caller = callerOutsideTrials({ model, limits: VERSION_1_DEFAULTS.limits }, new AbortController().signal);
  const probe = callFor(probeRequest(model.max_output_tokens), caller);
  await new MeteredCalls(caller).send({ ...probe, body: () => probe.body(new Set(stream ? [] : ["stream"])) });
}
