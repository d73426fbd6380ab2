import { messageOf, Pause } from "../../src/formats/errors.ts";
import { ImageDelayed } from "./delayed.ts";
import { HUB } from "./reference.ts";

const HUB_LIMIT = { anonymous: 100, loggedIn: 200, hours: 6 };

const FIRST_WAIT_MS = 2000;
const LONGEST_WAIT_MS = 120_000;
/** Longer than Docker Hub's window. */
const PATIENCE_HOURS = 7;
const REFUSAL = /toomanyrequests|too many requests|rate limit|\b429\b(?![\w.-])/i;

export interface PullAllowance {
  pulls: number;
  hours: number;
  left?: number;
}

export function hubAllowance(loggedIn: boolean): PullAllowance {
  return { pulls: loggedIn ? HUB_LIMIT.loggedIn : HUB_LIMIT.anonymous, hours: HUB_LIMIT.hours };
}

interface Hold {
  since: number;
  until: number;
  waitMs: number;
  notice: string;
}

/** The registries that have refused a pull for their limit. None is asked again until its wait is over. */
export class PullLimits {
  readonly #holds = new Map<string, Hold>();

  /** For the user: why trials wait, and what would end the wait. */
  notices(): string[] {
    const current = [...this.#holds.values()].filter(({ until }) => Date.now() < until + LONGEST_WAIT_MS);
    return current.map(({ notice }) => notice);
  }

  /** Throws while the registry is being waited for. */
  check(registry: string): void {
    const left = (this.#holds.get(registry)?.until ?? 0) - Date.now();
    if (left > 0) throw new ImageDelayed(left);
  }

  /** Runs a pull, and turns a refusal for the limit into a wait. */
  async respecting(registry: string, pull: () => Promise<void>): Promise<void> {
    this.check(registry);
    try {
      await pull();
    } catch (error) {
      if (!REFUSAL.test(withoutNames(messageOf(error)))) throw error;
      this.#hold(registry, messageOf(error));
      this.check(registry);
    }
    // A pull that began before the refusal says nothing of the limit.
    if ((this.#holds.get(registry)?.until ?? 0) < Date.now()) this.#holds.delete(registry);
  }

  #hold(registry: string, said: string): void {
    const [now, earlier] = [Date.now(), this.#holds.get(registry)];
    if (earlier && earlier.until > now) return;
    const reached = `The pull limit of ${registry} is reached (${said.replace(/^\(HTTP code \d+\).*? - /, "").trim()}).`;
    if (earlier && now - earlier.since > PATIENCE_HOURS * 3_600_000) {
      this.#holds.delete(registry);
      throw new Pause(`${reached} It has not been lifted in ${PATIENCE_HOURS} hours. ${waysAround(registry)}`);
    }
    const waitMs = Math.min(LONGEST_WAIT_MS, earlier ? 2 * earlier.waitMs : FIRST_WAIT_MS);
    const waiting = "Trials that lack their image wait for it to lift, unscored, and the others go on.";
    const notice = earlier?.notice ?? `${reached} ${waiting} ${waysAround(registry)}`;
    this.#holds.set(registry, { since: earlier?.since ?? now, until: now + waitMs, waitMs, notice });
  }
}

export function waysAround(registry: string): string {
  const { anonymous, loggedIn, hours } = HUB_LIMIT;
  const login =
    registry === HUB
      ? `Docker Hub allows ${anonymous} pulls in ${hours} hours, and ${loggedIn} after \`docker login\`.`
      : "`docker login` may raise the limit.";
  return `${login} SWETRIAL_REGISTRY_MIRROR names another registry to pull from.`;
}

/** An image's name can hold any word or number. */
function withoutNames(message: string): string {
  return message.replace(/\S*\/\S*/g, "");
}
