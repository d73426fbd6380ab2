/** The first few items, for a message that must stay short. */
export function someOf(items: readonly string[], shown = 3): string {
  const more = items.length > shown ? ` and ${items.length - shown} more` : "";
  return items.slice(0, shown).join(", ") + more;
}
