import { Refusal } from "../formats/errors.ts";
import { isObject } from "../formats/json.ts";
import type { FileRow } from "../tasks/dataset-rows.ts";
import { columnName } from "./outcome-table.ts";

/** One task's values, by their names as `columnName` spells them. */
export type Fields = Map<string, unknown>;

const DECISIVE = ["instance_id", "model_patch", "resolved"];

/** The tasks in a row of JSON. A task's id may be a field of the row, or the key that the row is under. */
export function recordsIn({ place, value, key }: FileRow): { place: string; fields: Fields }[] {
  // The harness's report.json holds one task under its id, and people gather those in a list or in lines.
  if (key === undefined && isObject(value) && Object.values(value).every(isObject) && Object.keys(value).length > 0) {
    return Object.entries(value).flatMap(([id, inner]) => recordsIn({ place, value: inner, key: id }));
  }
  const fields: Fields = new Map();
  for (const [header, cell] of Object.entries(isObject(value) ? value : bareValue(value, key))) {
    const name = columnName(header);
    if (fields.has(name) && DECISIVE.includes(name)) {
      throw new Refusal(`${place} has two fields that mean ${name}. Remove or rename one.`);
    }
    fields.set(name, cell);
  }
  if (key !== undefined && !fields.has("instance_id")) fields.set("instance_id", key);
  return [{ place, fields }];
}

/** Under an id there may be only the verdict, or only the patch. */
function bareValue(value: unknown, key: string | undefined): object {
  if (key === undefined || !key.includes("__")) return {};
  const isPatch = value === null || value === "" || (typeof value === "string" && /^(diff|---) /m.test(value));
  return isPatch ? { model_patch: value } : { resolved: value };
}
