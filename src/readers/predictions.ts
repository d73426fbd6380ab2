import { z } from "zod";
import { Refusal } from "../formats/errors.ts";
import { isObject } from "../formats/json.ts";
import type { ImportedPatch } from "./imported.ts";
import type { Fields } from "./records.ts";

const MAX_PATCH_MEGABYTES = 50;

/** A null patch is an empty one, as it is to the harness. */
const Prediction = z.object({ task: z.string().trim().min(1), patch: z.string().nullable() });

/** A cost or a count that is not a plain number is unknown, and never stops a patch from being graded. */
const number = z.union([z.number(), z.string().trim().min(1).transform(Number)]);
const cost = number.pipe(z.number().nonnegative().lt(1e9)).nullable().catch(null);
const count = number.pipe(z.int().positive()).optional().catch(undefined);

const OpenHandsMetrics = z
  .object({ accumulated_cost: cost, costs: z.array(z.unknown()).catch([]) })
  .nullable()
  .catch(null);
const MiniStats = z.object({ instance_cost: cost, api_calls: count }).nullable().catch(null);

/** The prediction in a row, as the harness, OpenHands or mini-swe-agent writes it. Undefined where there is none. */
export function patchIn(fields: Fields, place: string): ImportedPatch | undefined {
  const found = plainPrediction(fields) ?? openHandsOutput(fields) ?? miniTrajectory(fields);
  if (!found) return undefined;
  const { data, error } = Prediction.safeParse({ task: fields.get("instance_id"), patch: found.patch });
  if (error) throw new Refusal(`${place} needs both instance_id and model_patch, as text.`);
  const given = data.patch ?? "";
  if (Buffer.byteLength(given) > MAX_PATCH_MEGABYTES * 1e6) {
    throw new Refusal(`${place} has a patch over the limit of ${MAX_PATCH_MEGABYTES} MB. Trim it, or make it empty.`);
  }
  const patch = withLastLineEnd(given);
  const cause = found.failed && given === "" ? "error" : undefined;
  return { task: data.task, repeat: 1, patch, mended: patch !== given, cost: found.cost, steps: found.steps, cause };
}

/** Some agents trim their patches, and git calls a diff without its last line end corrupt. */
export function withLastLineEnd(patch: string): string {
  return !patch.endsWith("\n") && /^(@@ |diff --git )/m.test(patch) ? `${patch}\n` : patch;
}

interface AgentOutput extends Pick<ImportedPatch, "cost" | "steps"> {
  patch: unknown;
  /** The agent ended with an error. */
  failed?: boolean;
}

function plainPrediction(fields: Fields): AgentOutput | undefined {
  if (!fields.has("model_patch")) return undefined;
  const steps = count.parse(fields.get("steps") ?? fields.get("api_calls"));
  return { patch: fields.get("model_patch"), cost: cost.parse(fields.get("cost")), steps };
}

function openHandsOutput(fields: Fields): AgentOutput | undefined {
  const result = fields.get("test_result");
  const patch = isObject(result) && "git_patch" in result ? result.git_patch : fields.get("git_patch");
  // A run that crashed has a result with no patch in it.
  const crashed = fields.has("test_result") && fields.has("error") && !fields.has("resolved");
  if (patch === undefined && !crashed) return undefined;
  const metrics = OpenHandsMetrics.parse(fields.get("metrics"));
  const steps = agentTurns(fields.get("history")) || metrics?.costs.length || undefined;
  return { patch: patch ?? null, cost: metrics?.accumulated_cost ?? null, steps, failed: Boolean(fields.get("error")) };
}

const OpenHandsEvent = z.object({
  source: z.literal("agent"),
  action: z.unknown().optional(),
  kind: z.string().optional(),
  llm_response_id: z.string().nullish(),
  tool_call_metadata: z
    .object({ model_response: z.object({ id: z.string() }) })
    .nullable()
    .catch(null),
});

/** The model's replies, as our own steps are. Early releases list pairs of an action and its observation. */
function agentTurns(history: unknown): number {
  const events = Array.isArray(history) ? history.flat() : [];
  const replies = events.flatMap((event, index) => {
    const { data } = OpenHandsEvent.safeParse(event);
    const isReply = data?.kind ? /^(Action|Message)Event$/.test(data.kind) : data?.action && data.action !== "system";
    // Several actions may come from one reply.
    return data && isReply ? [data.llm_response_id ?? data.tool_call_metadata?.model_response.id ?? index] : [];
  });
  return new Set(replies).size;
}

function miniTrajectory(fields: Fields): AgentOutput | undefined {
  const info = fields.get("info");
  if (!isObject(info) || !("submission" in info || "model_stats" in info)) return undefined;
  const stats = MiniStats.parse(info.model_stats);
  const failed = "traceback" in info;
  return { patch: info.submission ?? null, cost: stats?.instance_cost ?? null, steps: stats?.api_calls, failed };
}

export function refuseDuplicates(patches: readonly (ImportedPatch & { place: string })[]): ImportedPatch[] {
  const seen = new Set<string>();
  return patches.map(({ place, ...patch }) => {
    if (seen.has(patch.task)) {
      throw new Refusal(
        `${place} is a duplicate of ${patch.task}. Keep one, or import each run with its own --repeat.`,
      );
    }
    seen.add(patch.task);
    return patch;
  });
}
