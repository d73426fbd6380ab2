import { z } from "zod";

export const count = z.int().positive();
export const price = z.number().nonnegative();
export const amount = z.number().positive();
export const text = z.string().trim().min(1);
