import { readdirSync, readFileSync } from "node:fs";
import { packagePath } from "./installation.ts";

/** Anything between double braces is a placeholder, so that a mistyped one is not sent as text. `\{{` is no opening. */
const PLACEHOLDER = /\\{{|{{([^{}]*)}}/g;

let shipped: Map<string, string> | undefined;

/** The templates in worker/prompts/, by name. */
export function builtInPrompts(): ReadonlyMap<string, string> {
  if (shipped) return shipped;
  const files = readdirSync(packagePath("worker/prompts")).filter((file) => file.endsWith(".md"));
  const read = (file: string) => readFileSync(packagePath("worker/prompts", file), "utf8").replaceAll("\r\n", "\n");
  shipped = new Map(files.map((file) => [file.slice(0, -".md".length), read(file).trim()]));
  return shipped;
}

export function placeholdersOf(template: string): { name: string; offset: number }[] {
  return [...template.matchAll(PLACEHOLDER)].flatMap(({ 1: name, index }) =>
    name === undefined ? [] : { name: name.trim(), offset: index },
  );
}

/** Values are never searched for further placeholders. */
export function fillTemplate(template: string, valueFor: (placeholder: string) => string): string {
  return template.replace(PLACEHOLDER, (_, name?: string) => (name === undefined ? "{{" : valueFor(name.trim())));
}
