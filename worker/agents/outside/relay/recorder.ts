import pLimit from "p-limit";
import type { ToolCall } from "../../../../src/formats/calls.ts";
import { eventsOf, sinceRestart } from "../../../../src/formats/journal.ts";
import { HeadAndTail } from "../../../docker/framing.ts";
import type { Body } from "../../../model/api.ts";
import { OutputAllowance } from "../../../trial/allowance.ts";
import type { Trial } from "../../../trial/trial.ts";
import { piecesOf } from "./conversation.ts";
import { Transcript, type TranscriptEvent } from "./transcript.ts";

/** Writes an outside agent's side of the conversation to the journal, within the room that a journal has. */
export class Recorder {
  readonly #trial: Trial;
  readonly #window: number | null;
  readonly #transcript = new Transcript();
  readonly #allowance = new OutputAllowance();
  readonly #inOrder = pLimit(1);
  #requests = 0;

  constructor(trial: Trial, window: number | null) {
    this.#trial = trial;
    this.#window = window;
  }

  /** The first request's texts are the trial's `start`. */
  request(body: Body): Promise<void> {
    const isFirst = this.#requests++ === 0;
    const events = this.#transcript.read(piecesOf(body));
    return this.#inOrder(async () => {
      if (isFirst) return this.start(textOf(events, "system"), textOf(events, "user"));
      for (const event of events) await this.#trial.journal.append(this.#clipped(event));
    });
  }

  reply(calls: readonly ToolCall[]): void {
    this.#transcript.expect(calls);
  }

  /** Does nothing where the journal has its start. */
  async start(system: string, task: string): Promise<void> {
    const { journal, image } = this.#trial;
    if (eventsOf(sinceRestart(journal.events), "start").length > 0) return;
    const texts = { system: this.#clip(system), task: this.#clip(task) };
    await journal.append({ type: "start", image, window: this.#window, ...texts });
  }

  #clipped(event: TranscriptEvent): TranscriptEvent {
    if (event.type === "action") return { ...event, output: this.#clip(event.output) };
    return { ...event, text: this.#clip(event.text) };
  }

  #clip(text: string): string {
    const kept = new HeadAndTail(Math.ceil(this.#allowance.bytesAfter(this.#trial.journal.events) / 2));
    kept.add(Buffer.from(text));
    return kept.text();
  }
}

function textOf(events: readonly TranscriptEvent[], role: string): string {
  return events.flatMap((event) => (event.type === "message" && event.role === role ? event.text : [])).join("");
}
