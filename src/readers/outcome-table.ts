import { parse } from "csv-parse/sync";
import { messageOf, Refusal } from "../formats/errors.ts";
import type { ImportedOutcome } from "./imported.ts";

/** A row's cells, by their column's name in lower case, and where to find it. */
export interface TableRow {
  place: string;
  cells: Map<string, string>;
}

const DELIMITERS = [",", ";", "\t", "|"];
const HEADER_WITHIN_LINES = 20;
/** A spreadsheet may save all of its 1,048,576 rows, empty or not. */
const MAX_LINES = 1_100_000;
const MAX_LINE_LENGTH = 1_000_000;
const MAX_REPEATS = 1000;
const READ_COLUMNS = ["arm", "instance_id", "repeat", "resolved", "cost"];
/** Either gives the steps. They decide no verdict or cost, so an unreadable count is only unknown. */
const STEP_COLUMNS = ["steps", "api_calls"];
const ALIASES = new Map([
  ["system", "arm"],
  ["instanceid", "instance_id"],
]);

export function columnName(header: string): string {
  const name = header.trim().toLowerCase();
  const joined = name.replace(/[\s-]+/g, "_").replace(/^cost_?(\((usd|\$)\)|usd)$/, "cost");
  return ALIASES.get(joined) ?? joined;
}

/** A row of JSON or Parquet, as a table would hold it. */
export function tableRow(place: string, fields: ReadonlyMap<string, unknown>): TableRow {
  return { place, cells: new Map([...fields].map(([name, value]) => [name, asCell(value)])) };
}

function asCell(value: unknown): string {
  if (value === null) return "";
  return typeof value === "object" ? "a list or object" : String(value).trim();
}

/** The rows under the first line that names the columns, whichever separator it uses. */
export function delimitedRows(text: string, file: string): TableRow[] {
  const lines = text.split(/\r\n?|\n/, MAX_LINES + 1);
  if (lines.length > MAX_LINES) throw new Refusal(`${file} is over the limit of ${MAX_LINES} lines. Split it up.`);
  const long = lines.findIndex((line) => line.length > MAX_LINE_LENGTH);
  if (long >= 0) throw new Refusal(`${file}:${long + 1} is over the limit of ${MAX_LINE_LENGTH} characters a line.`);
  for (const [index, line] of lines.slice(0, HEADER_WITHIN_LINES).entries()) {
    const delimiter = DELIMITERS.find((one) => {
      const names = line.replaceAll('"', "").split(one).map(columnName);
      return names.includes("instance_id") && names.includes("resolved");
    });
    if (delimiter) return rowsUnder(lines.slice(index).join("\n"), delimiter, (line) => `${file}:${index + line}`);
  }
  throw new Refusal(
    `${file} has no header with the columns instance_id and resolved in its first ${HEADER_WITHIN_LINES} lines.`,
  );
}

function rowsUnder(text: string, delimiter: string, placeOf: (line: number) => string): TableRow[] {
  const records: { cells: string[]; place: string }[] = [];
  try {
    parse(text, {
      delimiter,
      trim: true,
      relax_column_count: true,
      skip_records_with_empty_values: true,
      on_record: (cells, { lines }) => void records.push({ cells, place: placeOf(lines) }),
    });
  } catch (error) {
    const cause = messageOf(error).split(":")[0]?.toLowerCase();
    throw new Refusal(`${placeOf(Number((error as { lines?: number }).lines ?? 1))} is not valid CSV: ${cause}.`);
  }
  const [header, ...rows] = records;
  const names = header?.cells.map(columnName) ?? [];
  const twice = READ_COLUMNS.find((name) => names.indexOf(name) !== names.lastIndexOf(name));
  if (twice) throw new Refusal(`${placeOf(1)} has two columns that mean ${twice}. Remove or rename one.`);
  const wanted = [...READ_COLUMNS, ...STEP_COLUMNS].filter((name) => names.includes(name));
  return rows.map(({ cells, place }) => {
    if (cells.slice(names.length).some((cell) => cell !== "")) {
      throw new Refusal(`${place} has more cells than the header. Quote any value that holds the separator.`);
    }
    return { place, cells: new Map(wanted.map((name) => [name, cells[names.indexOf(name)]?.trim() ?? ""])) };
  });
}

export function outcomesOf(rows: readonly TableRow[], file: string): ImportedOutcome[] {
  if (rows.length === 0) throw new Refusal(`${file} has no outcomes under its header.`);
  for (const column of ["arm", "instance_id"]) refuseRespellings(rows, column);
  const decimalComma = usesDecimalComma(rows);
  const has = (column: string) => rows.some(({ cells }) => cells.has(column));
  const [hasArm, hasRepeat] = [has("arm"), has("repeat")];
  const seen = new Map<string, string>();
  return rows.map((row) => {
    const outcome = {
      arm: hasArm ? filled(row, "arm") : null,
      task: filled(row, "instance_id"),
      repeat: hasRepeat ? repeatOf(row) : 1,
      resolved: verdictOf(row),
      cost: costOf(row, decimalComma),
      steps: stepsOf(row),
      cause: row.cells.get("patch_is_none") === "true" ? ("no_patch" as const) : undefined,
    };
    const key = JSON.stringify([outcome.arm, outcome.task, outcome.repeat]);
    if (seen.has(key)) {
      const fix = "Remove one, or number them in a column named repeat.";
      throw new Refusal(`${row.place} is a duplicate of ${seen.get(key)}: both give ${outcome.task}. ${fix}`);
    }
    seen.set(key, row.place);
    return outcome;
  });
}

/** `New` beside `new` is one name or two, and only the table's author knows which. */
function refuseRespellings(rows: readonly TableRow[], column: string): void {
  const spellings = new Map<string, string>();
  for (const row of rows) {
    const name = row.cells.get(column)?.normalize() ?? "";
    const key = name.normalize("NFKC").toLowerCase().replace(/\.$/, "");
    const first = spellings.get(key) ?? name;
    if (first !== name) throw invalid(row, column, `An earlier row has ${first}: spell them alike, or further apart.`);
    spellings.set(key, name);
  }
}

function filled({ cells, place }: TableRow, column: string): string {
  const value = cells.get(column)?.normalize();
  if (!value) throw new Refusal(`${place} has a blank ${column}. Fill it in, or remove the row.`);
  return value;
}

function invalid({ cells, place }: TableRow, column: string, fix: string): Refusal {
  return new Refusal(`${place} has ${JSON.stringify(cells.get(column)?.slice(0, 60))} for ${column}. ${fix}`);
}

function verdictOf(row: TableRow): boolean {
  const value = filled(row, "resolved");
  if (/^(true|t|yes|y|1([.,]0+)?|resolved|pass(ed)?)$/i.test(value)) return true;
  if (/^(false|f|no|n|0([.,]0+)?|unresolved|fail(ed)?)$/i.test(value)) return false;
  throw invalid(row, "resolved", "Write true or false.");
}

function repeatOf(row: TableRow): number {
  const repeat = Number(filled(row, "repeat"));
  if (Number.isInteger(repeat) && repeat >= 1 && repeat <= MAX_REPEATS) return repeat;
  throw invalid(row, "repeat", `Number each task's repeats from 1, up to ${MAX_REPEATS}.`);
}

function stepsOf({ cells }: TableRow): number | undefined {
  const count = STEP_COLUMNS.map((column) => cells.get(column)).find(Boolean) ?? "";
  return /^\d{1,9}([.,]0{1,2})?$/.test(count) ? Number.parseInt(count, 10) : undefined;
}

function amountOf({ cells }: TableRow): string {
  return (cells.get("cost") ?? "").replace(/^(US\$|\$|USD)|(\$|USD)$/i, "").trim();
}

/** In 1,234 the comma may mark thousands or decimals. An amount such as 0,34 in the same column settles it. */
function usesDecimalComma(rows: readonly TableRow[]): boolean {
  const amounts = rows.map(amountOf);
  const settles = (amount: string) => amount.includes(",") && !/^[1-9]\d{0,2},\d{3}$/.test(amount);
  return amounts.some(settles) && !amounts.some((amount) => amount.includes("."));
}

function costOf(row: TableRow, decimalComma: boolean): number | null {
  const amount = decimalComma ? amountOf(row).replace(",", ".") : amountOf(row);
  if (/^(|-|#?n\/?a|nan|null|none|unknown)$/i.test(amount)) return null;
  if (/^\+?(\d+(\.\d*)?|\.\d+)(e[-+]?\d+)?$/i.test(amount) && Number(amount) < 1e9) return Number(amount);
  throw invalid(row, "cost", "Write US dollars as in 1234.5, or leave it blank where it is unknown.");
}
