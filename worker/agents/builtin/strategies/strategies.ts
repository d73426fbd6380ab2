import type { Strategy as Name } from "../../../../src/formats/context.ts";
import { handoff } from "./handoff.ts";
import { mask } from "./mask.ts";
import type { Strategy } from "./strategy.ts";
import { structured } from "./structured.ts";

export const STRATEGIES: Record<Name, Strategy> = {
  none: {},
  handoff,
  structured,
  mask,
};
