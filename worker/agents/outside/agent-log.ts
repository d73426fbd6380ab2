import type { NewEvent } from "../../../src/formats/journal.ts";
import { HeadAndTail } from "../../docker/framing.ts";

const HALF_OF_LONGEST_LOG = 500_000;
const QUOTED_CHARACTERS = 1000;

/** What an outside agent printed, with our own notes among its lines. */
export class AgentLog {
  /** Null unless the agent ended by itself. */
  exitCode: number | null = null;
  readonly #output = new HeadAndTail(HALF_OF_LONGEST_LOG);
  #lastRefusal?: string;

  add(bytes: Buffer): void {
    this.#output.add(bytes);
  }

  note(text: string): void {
    this.add(Buffer.from(`\n[swetrial: ${text}]\n`));
  }

  refusal(reason: string): void {
    this.#lastRefusal = reason;
    this.note(`the relay refused a request: ${reason}`);
  }

  get wasRefused(): boolean {
    return this.#lastRefusal !== undefined;
  }

  event(): NewEvent {
    return { type: "agent_log", text: this.#output.text(), exit_code: this.exitCode };
  }

  /** What is known of why the agent got no call answered. */
  explainEarlyEnd(): string {
    const ending = this.exitCode === null ? "was stopped" : `exited with ${this.exitCode}`;
    const printed = this.#output
      .text()
      .replace(/\n\[swetrial: .*\]\n/g, "")
      .trim()
      .slice(-QUOTED_CHARACTERS);
    return [
      `the agent ${ending} before its first model call. ${printed ? `It printed:\n${printed}` : "It printed nothing."}`,
      ...(this.#lastRefusal ? [`The relay refused its request: ${this.#lastRefusal}.`] : []),
    ].join("\n");
  }
}
