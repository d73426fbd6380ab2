import { UnrecoverableError } from "bullmq";
import { Pause } from "../../src/formats/errors.ts";
import type { Endpoint } from "./endpoint.ts";
import type { Failure } from "./failure.ts";

const LONGEST_QUOTE = 400;

/** The server's words, on one line and without the key. */
export function quote(failure: Failure, endpoint: Endpoint): string {
  return endpoint.redact(failure.message).replace(/\s+/g, " ").slice(0, LONGEST_QUOTE);
}

/** The error for a failure that is not, or no longer, retried. */
export function errorFor(failure: Failure, endpoint: Endpoint, model: string): Error {
  const { prefix, origin } = endpoint;
  const said = quote(failure, endpoint);
  switch (failure.kind) {
    case "key":
      return new Pause(`${origin} refused the key. Check ${prefix}_API_KEY.\n${said}`);
    case "quota":
      return new Pause(`The quota of ${prefix}_API_KEY is spent or too small. Add credit or raise it.\n${said}`);
    case "address":
      return new Pause(
        `${origin} does not serve ${model}. Check model.name, model.api and ${prefix}_BASE_URL.\n${said}`,
      );
    case "setting":
      return new Pause(`${origin} refused a setting of ${model}. Check the experiment's model section.\n${said}`);
    case "unreachable":
      return new Pause(`${origin} cannot be reached. Check ${prefix}_BASE_URL and that the server is up.\n${said}`);
    case "rate_limit":
      return new Pause(`${origin} keeps limiting the rate. Lower --concurrency, or run again later.\n${said}`);
    case "rejected":
      // A further attempt would send the same request. The trial stays missing, for the next run.
      return new UnrecoverableError(`${origin} rejected a request. ${said}`);
    default:
      return new Error(`${origin} gave no usable answer. ${said}`);
  }
}
