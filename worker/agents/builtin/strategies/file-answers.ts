import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import type { Question, Round, Step, Summary } from "./strategy.ts";

// Checks what a strategy from a file returns and what it passes to its helpers, since nothing has checked its types.

const MOST_QUESTIONS = 10;
const MOST_CHARACTERS = 2_000_000;
const MOST_RECORDED_CHARACTERS = 100_000;

// A text that was cut inside a character would be refused by the server.
const Text = z
  .string()
  .max(MOST_CHARACTERS)
  .transform((text) => text.replace(/\p{Surrogate}/gu, ""));
const texts = z.array(z.string()).optional();
const small = z.unknown().refine((value) => JSON.stringify(value ?? null).length <= MOST_RECORDED_CHARACTERS, {
  error: `is over the limit of ${MOST_RECORDED_CHARACTERS} characters of JSON`,
});

const QuestionAnswer = z.strictObject({
  ask: Text.pipe(z.string().regex(/\S/, { error: "is empty" })),
  detail: Text.optional(),
});

const Notes = z.strictObject({
  method: z.string().optional(),
  rejections: texts,
  fallback: z.boolean().optional(),
  stale: texts,
  revived: texts,
});
const SummaryAnswer = z.strictObject({ summary: Text, memory: small.optional(), notes: small.pipe(Notes).optional() });

const Steps = z.array(z.looseObject({ id: z.number(), calls: z.array(z.looseObject({ output: Text })) }), {
  error: "it must return a list of steps",
});

const SIGNATURES: Record<string, [z.ZodType<unknown[]>, string]> = {
  count: [z.tuple([z.string()], z.unknown()), "a string"],
  clip: [z.tuple([z.string(), z.number()]), "a string and a number of tokens"],
  output: [z.tuple([z.number()], z.unknown()), "an action's id"],
  prompt: [
    z.tuple([z.string(), z.record(z.string(), z.union([z.string(), z.number()])).nullish()]),
    "a name, and an object of strings and numbers",
  ],
};

/** Without this, the count of an object would silently be 0. */
export function checkParameters(helper: string, parameters: unknown[]): unknown[] {
  const [schema, wanted] = SIGNATURES[helper] ?? [];
  if (schema?.safeParse(parameters).success === false) throw new Error(`${helper} takes ${wanted}`);
  return parameters.map((parameter) => parameter ?? undefined);
}

export function checkText(answer: unknown): string {
  if (typeof answer !== "string") throw new Error("it must return a string");
  return Text.parse(answer);
}

export function checkCompact(answer: unknown, { replies }: Round): Question | Summary | "failed" {
  if (answer === "failed") return answer;
  const keys = Object.keys(Object(answer));
  if (keys.includes("summary")) return SummaryAnswer.parse(answer);
  if (!keys.includes("ask")) throw new Error('it must return { ask: TEXT }, { summary: TEXT } or "failed"');
  if (replies.length >= MOST_QUESTIONS) {
    throw new Error(`it still asks after ${MOST_QUESTIONS} replies. To give up, return "failed"`);
  }
  return QuestionAnswer.parse(answer);
}

/** Servers refuse a history in which a reply was edited, or a call lacks its output. */
export function checkKeep(answer: unknown, { steps }: { steps: Step[] }): Step[] {
  const kept = Steps.parse(answer) as unknown as Step[];
  const ids = new Set(kept.map(({ id }) => id));
  const withoutOutputs = (list: Step[]) =>
    list.map(({ id, text, calls }) => [id, text, calls.map((call) => [call.action, call.tool, call.arguments])]);
  if (isDeepStrictEqual(withoutOutputs(kept), withoutOutputs(steps.filter(({ id }) => ids.has(id))))) return kept;
  throw new Error("it may leave out whole steps and replace outputs, but not add, reorder or change anything else");
}
