/** ASCII alone, so that no terminal acts on it and every reader decodes it alike. */
export function toJson(value: unknown, indent = 2): string {
  const escaped = (character: string) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`;
  return `${JSON.stringify(value, null, indent).replace(/[\x7f-\uffff]/g, escaped)}\n`;
}
