import { z } from "zod";
import { hashValue } from "./hash.ts";

/**
 * `value` without the keys that are at their defaults in `schema`. Plans and configurations are hashed and compared in
 * this form, so a setting that a later release adds with a default leaves what was stored before it as it was.
 */
export function withoutDefaults<Value>(schema: z.core.$ZodType, value: Value): Value {
  if (value === null || typeof value !== "object") return value;
  if (schema instanceof z.ZodOptional || schema instanceof z.ZodNullable || schema instanceof z.ZodDefault) {
    return withoutDefaults(schema.unwrap(), value);
  }
  if (schema instanceof z.ZodUnion) {
    return schema.options.reduce<Value>((rest, option) => withoutDefaults(option, rest), value);
  }
  if (Array.isArray(value)) {
    return schema instanceof z.ZodArray ? (value.map((item) => withoutDefaults(schema.element, item)) as Value) : value;
  }
  if (!(schema instanceof z.ZodObject || schema instanceof z.ZodRecord)) return value;
  const entries = Object.entries(value).flatMap(([key, inner]) => {
    const field = schema instanceof z.ZodObject ? schema.shape[key] : schema.valueType;
    const isDefault = field instanceof z.ZodDefault && hashValue([inner]) === hashValue([field.def.defaultValue]);
    return isDefault ? [] : [[key, withoutDefaults(field, inner)]];
  });
  return Object.fromEntries(entries);
}
