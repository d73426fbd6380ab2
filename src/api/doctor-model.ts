import { accessTo } from "../../worker/model/access.ts";
import { describeModel } from "../../worker/model/discovery.ts";
import { testCall } from "../../worker/model/test-call.ts";
import { listPrices, PRICE_LIST, priceDifference } from "../experiment/list-prices.ts";
import type { TrialConfig } from "../formats/config.ts";
import { messageOf } from "../formats/errors.ts";
import { hashValue } from "../formats/hash.ts";
import type { ModelConfig } from "../formats/model.ts";
import { atMost } from "../formats/spend.ts";
import { dollars } from "../text/figures.ts";

/** What a check found, and what of it deserves a second look. */
export interface Finding {
  summary: string;
  warnings: string[];
}

const NAMES_SHOWN = 5;

/** Checks arms' models. Arms with the same model share one paid call. */
export class ModelChecks {
  readonly #signal: AbortSignal;
  readonly #examined = new Map<string, ReturnType<typeof examine>>();

  constructor(signal: AbortSignal) {
    this.#signal = signal;
  }

  async check({ model, limits, context, agent }: TrialConfig): Promise<Finding> {
    const key = hashValue(model);
    const examined = this.#examined.get(key) ?? examine({ model, limits }, this.#signal);
    this.#examined.set(key, examined);
    const { call, noCall, unsupported, spend, window } = await examined;
    // An outside agent may find its commands in plain text.
    if (noCall && !agent) throw new Error(`${model.name} answers, but with no tool call that can be read. ${noCall}`);
    if (window && context.limit && context.limit > window) {
      throw new Error(
        `Its limit of ${context.limit} tokens is above the window of ${model.name}. Lower it to ${window}.`,
      );
    }
    const served = call.served?.model;
    const summary = [
      `${model.name} ${noCall ? "answers" : "made a tool call"} at ${accessTo(model.provider).origin}`,
      served && served !== model.name && `as ${served}`,
      window && `with a window of ${window} tokens`,
      unsupported.length > 0 && `without ${unsupported.join(" and ")}`,
      model.prices && `for ${spend.possibly_billed > 0 ? "at most " : ""}${dollars(atMost(spend))}`,
    ];
    const ignoresEffort = model.provider === "anthropic" && model.api === "chat" && model.reasoning_effort !== null;
    const warnings = [
      noCall && `It made no tool call, which matters if the agent needs them. ${noCall}`,
      !call.usage && "The server counts no tokens, so costs will be unknown and a cut prompt will not be noticed.",
      ignoresEffort && "Anthropic ignores reasoning_effort on chat. Set model.api to messages.",
    ];
    return { summary: summary.filter(Boolean).join(", "), warnings: warnings.filter((one) => typeof one === "string") };
  }
}

/** The real call decides. The server's list of models only adds a window, or a hint where the call fails. */
async function examine({ model, limits }: Pick<TrialConfig, "model" | "limits">, signal: AbortSignal) {
  const { names, window } = await describeModel(model).catch(() => ({ names: [] as string[], window: null }));
  try {
    return { ...(await testCall(model, limits, signal)), window };
  } catch (error) {
    if (names.length === 0 || names.includes(model.name)) throw error;
    throw new Error(
      `${messageOf(error)}\nIt does not list ${model.name}; it has ${names.slice(0, NAMES_SHOWN).join(", ")}.`,
    );
  }
}

/** Undefined where the list does not know the model. */
export async function checkPrices(model: ModelConfig): Promise<Finding | undefined> {
  const difference = await priceDifference(model);
  if (difference) return { summary: "They differ from the list", warnings: [difference] };
  if (!(await listPrices(model))) return undefined;
  return { summary: `${model.name} has the prices that ${PRICE_LIST} lists`, warnings: [] };
}
