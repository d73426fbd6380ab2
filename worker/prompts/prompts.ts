import { readFileSync } from "node:fs";
import { packagePath } from "../../src/formats/installation.ts";

const templates = new Map<string, string>();

/** Fills in `worker/prompts/NAME.md`. Values are never searched for further placeholders. */
export function prompt(name: string, values: Record<string, string | number> = {}): string {
  const template = templates.get(name) ?? readFileSync(packagePath("worker/prompts", `${name}.md`), "utf8");
  templates.set(name, template);
  return template
    .replaceAll("\r\n", "\n")
    .trim()
    .replace(/{{(\w+)}}/g, (_, key: string) => {
      if (!(key in values)) throw new Error(`The prompt ${name}.md asks for {{${key}}}, which has no value.`);
      return String(values[key]);
    });
}
