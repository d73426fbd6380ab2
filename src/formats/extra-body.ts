// What a request's body may not hold, whether it comes from `model.extra_body` or from an outside agent.

import { isObject } from "./json.ts";

const words = (list: string) => list.trim().split(/\s+/);

/** Top-level keys, by why they are refused. Gateways such as LiteLLM read many of them from the body. */
const REFUSED_KEYS: [reason: string, keys: string[]][] = [
  [
    "would have the provider run a tool",
    words(`web_search_options web_search search_parameters enable_search search_options plugins mcp_servers container
      data_sources dataSources vector_store_ids compound_custom search_settings connectors google_search`),
  ],
  [
    "would let another model answer",
    words(`models route fallback fallbacks fallback_models context_window_fallbacks context_window_fallback_dict
      content_policy_fallbacks model_list deployment_id custom_llm_provider router_settings_override preset mock_response
      mock_tool_calls litellm_params fallback_credit_token`),
  ],
  [
    "would keep state on the provider's side",
    words("background conversation previous_response_id prompt thread resumption"),
  ],
  [
    "would be billed in a way that the plan has no price for",
    words("audio modalities prediction num_retries max_retries compaction"),
  ],
];

/** Within another key, these may mean anything. */
const COMMON_WORDS = words("prompt route container background conversation audio preset thread compaction");

const ADDRESS = /(^|_)(url|uri|endpoint|host|proxy|webhook|callbacks?|headers?)$|^(api_base|user_config|extra_query)$/;
const CREDENTIAL =
  /api_?key|secret|password|credential|authorization|access_key|(^|_)(o?auth|access|session|bearer|refresh|api|hf|ad)_token$|^(aws|vertex|azure)_|^(token|key|organization|workspace_id|user_profile_id|billing_policy)$/;
const CHOICES = words("n best_of candidate_count num_generations num_return_sequences n_cmpl");
/** The values at which a call costs what the plan's prices say. */
const PRICED: Record<string, string[]> = {
  service_tier: words("auto default standard standard_only on_demand"),
  speed: ["standard"],
  inference_geo: ["global"],
};

/** Why a body may not hold `key` with `value`, or undefined where it may. A `nested` key is not at the top level. */
export function whyRefused(key: string, value: unknown, { nested = false } = {}): string | undefined {
  if (value === null || value === false) return undefined;
  const name = snakeCase(key);
  const listed = REFUSED_KEYS.find(([, keys]) => keys.includes(key) || keys.includes(name));
  if (listed && !(nested && COMMON_WORDS.includes(name))) return listed[0];
  if (ADDRESS.test(name)) return "would set an address or a header, which only the worker's environment may";
  if (CREDENTIAL.test(name)) return "would set a credential, which only the worker's environment may";
  if (CHOICES.includes(name) && value !== 1) return "would ask for several replies, and the budget reserves for one";
  if (name === "reasoning" && isObject(value) && (value.mode ?? "standard") !== "standard")
    return "would choose a mode that the budget cannot reserve for";
  const isUnpriced = Object.hasOwn(PRICED, name) && !PRICED[name]?.includes(String(value));
  return isUnpriced ? "would choose a tier that the plan has no price for" : undefined;
}

/** Gateways unpack these keys into the body. */
export const WRAPPERS = words("extra_body optional_params default_params");

export function snakeCase(key: string): string {
  return key
    .replace(/([a-z])([A-Z])/g, "$1_$2")
    .replaceAll("-", "_")
    .toLowerCase();
}

/** `extra` over `body`. Objects are merged, unless their `type` differs; an undefined value changes nothing. */
export function merged(body: Record<string, unknown>, extra: Record<string, unknown> = {}): Record<string, unknown> {
  const entries = Object.entries(extra).flatMap(([key, value]) => {
    const own = body[key];
    const alike = isObject(own) && isObject(value) && (value.type === undefined || value.type === own.type);
    return value === undefined ? [] : [[key, alike ? merged(own, value) : value]];
  });
  return { ...body, ...Object.fromEntries(entries) };
}
