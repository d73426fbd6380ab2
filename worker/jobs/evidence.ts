import type { Redis } from "ioredis";
import { ArmEvidence, evidenceHash, evidenceKey, noArmEvidence } from "../../src/formats/evidence.ts";
import { eventsOf, type JournalEvent } from "../../src/formats/journal.ts";
import type { ModelConfig } from "../../src/formats/model.ts";

/** What the controller has published of a trial's arm. A journal's first line names the trial's split and arm. */
export async function readEvidence(
  redis: Redis,
  experiment: string,
  events: readonly JournalEvent[],
  model: ModelConfig,
): Promise<ArmEvidence> {
  const [split = "", arm = ""] = eventsOf(events, "open")[0]?.trial.split("/") ?? [];
  const text = await redis.hget(evidenceHash(experiment), evidenceKey({ split, arm }, model));
  return text === null ? noArmEvidence() : ArmEvidence.parse(JSON.parse(text));
}
