import { Pause } from "../../src/formats/errors.ts";
import type { Endpoint } from "./endpoint.ts";
import type { CallFailure } from "./failure.ts";

const LONGEST_QUOTE = 400;

/** The server's words, on one line and without the key. */
export function quoteAnswer({ status, body }: Pick<CallFailure, "status" | "body">, endpoint: Endpoint): string {
  const said = endpoint.redactError(body).replace(/\s+/g, " ");
  return (status === null ? said : `HTTP ${status}: ${said}`).slice(0, LONGEST_QUOTE);
}

/** The error for a failure that is not, or no longer, retried, and that is not one trial's own. */
export function errorFor(failure: CallFailure, endpoint: Endpoint, model: string): Error {
  const { prefix, origin } = endpoint;
  const said = quoteAnswer(failure, endpoint);
  const pause = (advice: string) => new Pause(`${advice}\n${said}`);
  switch (failure.hint ?? failure.kind) {
    case "key":
      return pause(`${origin} refused the key. Check ${prefix}_API_KEY.`);
    case "quota":
    case "too_large":
      return pause(`The quota of ${prefix}_API_KEY is spent or too small. Add credit or raise it.`);
    case "address":
      return pause(`${origin} does not serve ${model}. Check model.name, model.api and ${prefix}_BASE_URL.`);
    case "setting":
      return pause(`${origin} refused a setting of ${model}. Check the experiment's model section.`);
    case "unreachable":
      return pause(`${origin} cannot be reached. Check ${prefix}_BASE_URL, any proxy, and that the server is up.`);
    case "rate_limit":
      return pause(`${origin} keeps limiting the rate. Lower --concurrency, or run again later.`);
    case "refusal":
    case "filter":
    case "size":
      return pause(
        `${origin} refuses even a tiny request for ${model}. Check the account and the experiment's model section.`,
      );
    default:
      return new Error(`${origin} gave no usable answer. ${said}`);
  }
}
