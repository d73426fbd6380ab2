import type { TrialConfig } from "../../src/formats/config.ts";
import { type ArmEvidence, noArmEvidence } from "../../src/formats/evidence.ts";
import type { Trial } from "../trial/trial.ts";

/** What a model call needs of its trial. */
export interface Caller extends Pick<Trial, "key" | "journal" | "backoff" | "signal"> {
  problem: Pick<Trial["problem"], "instance_id">;
  config: Pick<TrialConfig, "model" | "limits">;
  evidence?(): Promise<ArmEvidence>;
}

export async function evidenceOf(caller: Caller): Promise<ArmEvidence> {
  return (await caller.evidence?.()) ?? noArmEvidence();
}
