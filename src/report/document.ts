/** The first `labels` columns hold text, and the others figures. */
export interface Table {
  kind: "table";
  header: string[];
  rows: string[][];
  labels: number;
  /** Each column after the first is an arm. */
  armsAcross?: true;
}

/** A part of a page. It holds raw text, which each format escapes as it writes it. */
export type Block = Table | { kind: "title" | "heading" | "notice" | "paragraph" | "listing"; text: string };

export const title = (text: string): Block => ({ kind: "title", text });
export const heading = (text: string): Block => ({ kind: "heading", text });
export const notice = (text: string): Block => ({ kind: "notice", text });
export const paragraph = (text: string): Block => ({ kind: "paragraph", text });
export const listing = (text: string): Block => ({ kind: "listing", text });

/** A column that is null in every row is left out. */
export type Column<Item> = [header: string, cell: (item: Item) => string | null];

export function table<Item>(items: readonly Item[], labels: Column<Item>[], figures: Column<Item>[]): Table[] {
  const filled = (columns: Column<Item>[]) => columns.filter(([, cell]) => items.some((item) => cell(item) !== null));
  const columns = [...filled(labels), ...filled(figures)];
  if (columns.length < 2) return [];
  const rows = items.map((item) => columns.map(([, cell]) => cell(item) ?? ""));
  return [{ kind: "table", header: columns.map(([name]) => name), rows, labels: filled(labels).length }];
}

/** Nothing at all where there is nothing to put under the heading. */
export function section(name: string, blocks: readonly Block[]): Block[] {
  return blocks.length === 0 ? [] : [heading(name), ...blocks];
}
