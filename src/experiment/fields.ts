import { z } from "zod";

/** The keys that lead to a value in the experiment file. */
export type Path = readonly PropertyKey[];

export const positiveInt = z.int().positive();
export const price = z.number().nonnegative();
export const amount = z.number().positive();
export const text = z.string().trim().min(1);
