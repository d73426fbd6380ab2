import { isObject, merged } from "../../src/formats/extra-body.ts";
import type { ApiName, ModelConfig } from "../../src/formats/model.ts";
import type { Body, ModelApi } from "./api.ts";
import { chat } from "./chat.ts";
import { messages } from "./messages.ts";
import { responses } from "./responses.ts";

const SMALLEST_THINKING_BUDGET = 1024;

export const APIS: Record<ApiName, ModelApi> = { chat, responses, messages };

/** `body` with all that the plan fixes: the model, its effort and temperature, and `extra_body`. */
export function withPlan(body: Body, model: ModelConfig, cap: number): Body {
  return withThinkingFitted(merged(merged(body, APIS[model.api].planned(model)), model.extra_body), cap);
}

/** Claude refuses a budget for thinking that is not below the output cap, and we may have lowered that cap. */
function withThinkingFitted(body: Body, cap: number): Body {
  const { thinking } = body;
  if (!isObject(thinking) || !(Number(thinking.budget_tokens) >= cap)) return body;
  const budget_tokens = Math.max(SMALLEST_THINKING_BUDGET, Math.floor(cap * 0.75));
  return { ...body, thinking: budget_tokens < cap ? { ...thinking, budget_tokens } : { type: "disabled" } };
}
