/** Bad input, or a request that the plan forbids. The message names the cause and the fix; commands exit 2. */
export class Refusal extends Error {}

/** No attempt can succeed until a person acts: a bad key, a spent budget, a full disk. The run pauses. */
export class Pause extends Error {}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** For `catch`, where bad input only means that there is no value. */
export function ignoreRefusal(error: unknown): undefined {
  if (!(error instanceof Refusal)) throw error;
}
