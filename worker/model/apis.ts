import { merged } from "../../src/formats/extra-body.ts";
import type { ApiName, ModelConfig } from "../../src/formats/model.ts";
import type { Body, ModelApi } from "./api.ts";
import { chat } from "./chat.ts";
import { messages } from "./messages.ts";
import { responses } from "./responses.ts";

export const APIS: Record<ApiName, ModelApi> = { chat, responses, messages };

/** `body` with all that the plan fixes: the model, its effort and temperature, and `extra_body`. */
export function withPlan(body: Body, model: ModelConfig): Body {
  return merged(merged(body, APIS[model.api].planned(model)), model.extra_body);
}
