import pLimit, { type LimitFunction } from "p-limit";

/** Lets only so many trials use something at once, such as the processor. The others wait in the order they asked. */
export class Turns {
  readonly #limit: LimitFunction;

  constructor(count: number) {
    this.#limit = pLimit(count);
  }

  get count(): number {
    return this.#limit.concurrency;
  }

  /** Turns that are held stay so, if there are more of them than this. */
  set count(count: number) {
    this.#limit.concurrency = count;
  }

  get tooManyHeld(): boolean {
    return this.#limit.activeCount > this.count;
  }

  /** One attempt's place in the queue. It holds no turn until it takes one. */
  join(): Turn {
    let held: Promise<() => void> | undefined;
    let left = false;
    const release = () => {
      held?.then((end) => end());
      held = undefined;
    };
    return {
      take: async () => {
        if (left) return;
        held ??= new Promise((granted) => this.#limit(() => new Promise<void>((end) => granted(end))));
        await held;
      },
      release,
      [Symbol.dispose]() {
        left = true;
        release();
      },
    };
  }
}

export interface Turn extends Disposable {
  take(): Promise<void>;
  release(): void;
}
