// The command line checks its options as it parses them. A program's options are checked here, since in plain JavaScript
// a mistyped value would otherwise pass for some other choice.
import { z } from "zod";
import { Refusal } from "../formats/errors.ts";
import { Split } from "../formats/plan.ts";

const count = z.int().positive();
const names = z.array(z.string()).min(1);
const price = z.number().nonnegative();

const CommonOptions = z
  .object({
    split: Split,
    arms: names,
    repeat: count,
    concurrency: count,
    absent: z.enum(["missing", "unresolved", "refuse"]),
    prices: z.array(z.object({ input: price, cached_input: price, cache_write: price, output: price })),
  })
  .partial();

/** Checks the options that mean the same in every function that takes them. */
export function checkOptions(options: object): void {
  const [issue] = CommonOptions.safeParse(options).error?.issues ?? [];
  if (issue) throw new Refusal(`The option ${issue.path.join(".")} is wrong. ${issue.message}.`);
}

export function checkChoice(option: string, value: string, choices: readonly string[]): void {
  if (!choices.includes(value)) throw new Refusal(`The option ${option} must be one of: ${choices.join(", ")}.`);
}
