import type { TrialConfig } from "../../../src/formats/config.ts";
import { plannedLimits } from "../../../src/formats/context.ts";
import type { EventOf } from "../../../src/formats/journal.ts";

/** Taken off every output cap. */
const MARGIN = 300;
export const COMPACTION_OUTPUT = 1024;
export const USUAL_REPLY = 2048;
/** What an overflow leaves of the room above the task, and how much room it leaves at first in any case. */
const SQUEEZE = 0.8;
const WORKING_ROOM = 4096;

type Size = NonNullable<EventOf<"call_failed">["size"]>;

/** The limit and the threshold. An overflow shows that they are too high for now, and lowers them. */
export class TokenLimits {
  readonly #planned: { limit: number; threshold: number; output: number };
  #lowered?: { limit: number; threshold: number };
  #output: number;
  #stepsSinceOverflow = Infinity;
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

  /** Makes the next request smaller than the refused one. `base` is the input of the system prompt and the task. */
  onOverflow(refused: Size, base: number): "output" | "limit" {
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
    const room = Math.floor(history === 0 ? refused.output / 3 + MARGIN : Math.max(lessInput, atLeast));
    const threshold = Math.min(this.threshold, base + Math.floor(room * 0.75));
    this.#lowered = { limit: base + room, threshold };
    return "limit";
  }

  /** An answered step brings a true count, and with it the planned limit. */
  onStep(): void {
    this.#stepsSinceOverflow++;
    if (!this.#lasting) this.#lowered = undefined;
  }

  onCompaction(): void {
    this.#output = this.#planned.output;
  }
}
