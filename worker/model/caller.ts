import type { TrialConfig } from "../../src/formats/config.ts";
import type { Trial } from "../trial/trial.ts";

/** What a model call needs of its trial. */
export interface Caller extends Pick<Trial, "key" | "journal" | "backoff" | "evidence" | "signal"> {
  problem: Pick<Trial["problem"], "instance_id">;
  config: Pick<TrialConfig, "model" | "limits">;
}
