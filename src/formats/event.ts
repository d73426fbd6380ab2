import { z } from "zod";

/** The schema of one kind of journal event. */
export function event<Type extends string, Shape extends z.ZodRawShape>(type: Type, shape: Shape) {
  return z.object({ type: z.literal(type), /** Milliseconds since 1970. */ at: z.number(), ...shape });
}
