import { Pause } from "../../src/formats/errors.ts";

/**
 * An experiment's author decides what runs in a grading container. Whatever would let that code reach the machine or
 * its passwords needs consent, and consent comes from the environment, as keys do: no file can give it.
 */
export function requireTrustedGrading(grant: string, otherwise: string): void {
  if (process.env.SWETRIAL_TRUST_GRADING === "1") return;
  throw new Pause(
    `Grading would give the experiment's tests and patches ${grant}. If you trust its author, export ` +
      `SWETRIAL_TRUST_GRADING=1 wherever a worker runs, and run the same command again. Otherwise ${otherwise}.`,
  );
}
