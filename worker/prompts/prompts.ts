import type { TrialConfig } from "../../src/formats/config.ts";
import { builtInPrompts, fillTemplate } from "../../src/formats/prompts.ts";

// The built-in prompts are the Markdown files of this folder. An arm may replace any of them, and add its own.

type Prompt = (name: string, values?: Record<string, string | number>) => string;

/** A function that fills in the arm's own prompt of a name, or else the built-in one. */
export function promptsOf({ prompts = {} }: Pick<TrialConfig, "prompts">): Prompt {
  const templates = new Map([...builtInPrompts(), ...Object.entries(prompts)]);
  return (name, values = {}) => {
    const template = templates.get(name);
    if (template === undefined) throw new Error(`There is no prompt ${name}. Add it to the arm's prompts.`);
    return fillTemplate(template, (key) => {
      if (!Object.hasOwn(values, key)) throw new Error(`The prompt ${name} asks for {{${key}}}, which has no value.`);
      return String(values[key]);
    });
  };
}
