import { type Defaults, VERSION_1_DEFAULTS } from "../formats/defaults.ts";
import type { Entry } from "../formats/ledger-entry.ts";
import { MODEL_DEFAULTS } from "./model.ts";

/** What a plan that is registered today gets: version 1's defaults, but for those that have changed since. */
export const DEFAULTS: Defaults = { ...VERSION_1_DEFAULTS, model: MODEL_DEFAULTS };

export function defaultsOf([registered]: readonly Entry[]): Defaults {
  return registered ? (registered.defaults ?? VERSION_1_DEFAULTS) : DEFAULTS;
}
