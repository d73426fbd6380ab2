import { countTokens } from "gpt-tokenizer/encoding/o200k_base";
import { frozenExperiment } from "../../rig/swetrial.ts";
import { miniSweAgent, peerContainersGone } from "../peers.ts";
import { modelPlaying, type Part, readingSteps, STRATEGIES } from "./part.ts";

const count = (text: string) => countTokens(text, { disallowedSpecial: new Set() });

/** What each agent sends on one scripted trace, counted at the model's server with o200k_base. */
export const tokens: Part = async ({ tasks: [task], short }) => {
  const figures: Record<string, number> = {};
  async function trace(name: string, agent: (url: string) => Promise<unknown>) {
    await using model = await modelPlaying(
      ({ pieces: [tools = "", system = "", framed = ""] }) => {
        figures[`${name}_tools_tokens`] ??= count(tools);
        figures[`${name}_system_tokens`] ??= count(system);
        figures[`${name}_framing_tokens`] ??= count(framed) - count(task.problem_statement);
        return readingSteps(short ? 25 : 60);
      },
      0,
      { count },
    );
    await agent(model.url);
    figures[`${name}_input_tokens`] = model.totals.usage.input;
    figures[`${name}_cacheable_tokens`] = model.totals.usage.cached_input;
  }
  // Both sides use Chat Completions, so that tool definitions have the same wrapping.
  const model = { name: "scripted", api: "chat" };
  for (const [name, arm] of Object.entries(STRATEGIES)) {
    await trace(name, async (url) => (await frozenExperiment([task], url, { model, arms: { [name]: arm } })).run(1));
  }
  await trace("peer", (url) => miniSweAgent([task], url, 1));
  await peerContainersGone();
  return figures;
};
