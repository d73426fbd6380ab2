import type { TrialConfig } from "../../../src/formats/config.ts";
import { plannedLimits } from "../../../src/formats/context-limits.ts";
import type { EventOf } from "../../../src/formats/journal.ts";

/** Taken off every output cap, since the input is only estimated. */
const MARGIN = 300;
/** The least room for a reply in which a summary can be written. */
export const COMPACTION_OUTPUT = 1024;
/** A step's reply is not capped below this while the limit allows it. */
export const USUAL_REPLY = 2048;
/** After an overflow, the room above the task shrinks to this share of what the refused request took. */
const SQUEEZE = 0.8;
/** That room keeps at least this many tokens, where lowering the output cap is enough to make the request smaller. */
const WORKING_ROOM = 4096;
/** Where the lowered threshold lies in that room. */
const THRESHOLD_SHARE = 0.75;

type RefusedSize = NonNullable<EventOf<"call_failed">["size"]>;

/** No request may pass the limit, and the context is compacted at the threshold. An overflow lowers both. */
export class TokenLimits {
  readonly #planned: { limit: number; threshold: number; output: number };
  #lowered?: { limit: number; threshold: number };
  #output: number;
  #stepsSinceOverflow = Infinity;
  /** Whether a lowered limit stays for the rest of the trial. */
  #lasting: boolean;

  constructor({ context, model }: TrialConfig, window: number | null) {
    const { limit, threshold } = plannedLimits(context, window);
    this.#planned = { limit: limit ?? Infinity, threshold: threshold ?? Infinity, output: model.max_output_tokens };
    this.#output = model.max_output_tokens;
    this.#lasting = limit === null;
  }

  get limit(): number {
    return (this.#lowered ?? this.#planned).limit;
  }

  get threshold(): number {
    return (this.#lowered ?? this.#planned).threshold;
  }

  get lowered(): boolean {
    return this.#lowered !== undefined;
  }

  /** The most that any reply may take. */
  get output(): number {
    return this.#output;
  }

  /** What is left for the output of a request with this input. */
  room(input: number): number {
    return this.limit - input - MARGIN;
  }

  fits(input: number, output: number): boolean {
    return this.room(input) >= Math.min(output, this.#output);
  }

  /**
   * Makes the next request smaller than the refused one, and says which it lowered: the output cap or the limit.
   * `base` is the input of the system prompt and the task.
   */
  onOverflow(refused: RefusedSize, base: number): "output" | "limit" {
    // One overflow may be a poor estimate. Overflows at two steps running mean that the window is below the limit.
    this.#lasting ||= this.#stepsSinceOverflow === 1;
    this.#stepsSinceOverflow = 0;
    // A server that counts the output cap against a window that we do not know may need only a smaller cap.
    if (this.#lasting && refused.output_blamed && refused.output > USUAL_REPLY) {
      this.#output = Math.max(USUAL_REPLY, Math.floor(refused.output / 2));
      return "output";
    }
    const history = Math.max(0, refused.input - base);
    const lessInput = SQUEEZE * (history + Math.min(refused.output, USUAL_REPLY));
    const atLeast = Math.min(WORKING_ROOM, SQUEEZE * (history + refused.output));
    // With no history to drop, only a much smaller output cap can help.
    const room = Math.floor(history === 0 ? refused.output / 3 + MARGIN : Math.max(lessInput, atLeast));
    const threshold = Math.min(this.threshold, base + Math.floor(room * THRESHOLD_SHARE));
    this.#lowered = { limit: base + room, threshold };
    return "limit";
  }

  /** An answered step corrects the estimate that caused an overflow, so the planned limit holds again. */
  onStep(): void {
    this.#stepsSinceOverflow++;
    if (!this.#lasting) this.#lowered = undefined;
  }

  onCompaction(): void {
    this.#output = this.#planned.output;
  }
}
