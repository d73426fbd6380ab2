import pLimit, { type LimitFunction } from "p-limit";

/** Lets only so many containers work at once, so that none is short of processor or memory for the others' sake. */
export class Turns {
  readonly count: number;
  readonly #limit: LimitFunction;

  constructor(count: number) {
    this.count = count;
    this.#limit = pLimit(count);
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
