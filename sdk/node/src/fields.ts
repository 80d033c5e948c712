import { durationText } from "./duration.js";
import { isPlainObject, step } from "./json.js";
import { type NativeField, snakeCase } from "./naming.js";
import { invalid } from "./problems.js";

/** Checks an option, and returns it as the wire has it. */
export type Check<T = unknown> = (value: unknown, field: string) => T;

/** Returns a check of an object of options. It must have a check for each field of the wire type `W`. */
export function fields<W>(checks: Record<NativeField<W> & string, Check>) {
  const known = new Map(Object.entries<Check>(checks).map(([name, check]) => [name, { as: snakeCase(name), check }]));
  return (options: unknown, field = ""): W => {
    if (!isPlainObject(options)) throw invalid(field || "options", "must be an object");
    const converted: Record<string, unknown> = {};
    for (const name in options) {
      const option = known.get(name);
      const path = field ? `${field}.${name}` : name;
      if (!option) throw invalid(path, `is not an option; there are ${[...known.keys()].join(", ")}`);
      if (options[name] !== undefined) converted[option.as] = option.check(options[name], path);
    }
    return converted as W;
  };
}

/** Checks the options that never reach the wire, and keeps their names. */
export function checkOptions<T extends object>(options: T, checks: Record<keyof T, Check>, field = ""): void {
  fields<Record<string, unknown>>(checks as Record<string, Check>)(options, field);
}

/** For an option that is checked where it is used. */
export const anything: Check = (value) => value;

export const duration: Check<string> = durationText;

export const text: Check<string> = (value, field) => {
  if (typeof value !== "string") throw invalid(field, "must be a string");
  if (!value.isWellFormed()) throw invalid(field, "has half a surrogate pair");
  return value;
};

/** The server takes "" for none, so an empty key would silently have no lane, and an empty filter match all. */
export const filled: Check<string> = (value, field) => {
  if (value === "") throw invalid(field, "must not be empty");
  return text(value, field);
};

export const flag: Check<boolean> = (value, field) => {
  if (typeof value !== "boolean") throw invalid(field, "must be true or false");
  return value;
};

export const callable: Check = (value, field) => {
  if (typeof value !== "function") throw invalid(field, "must be a function");
  return value;
};

export const abortSignal: Check = (value, field) => {
  if (!(value instanceof AbortSignal)) throw invalid(field, "must be an AbortSignal");
  return value;
};

export const time: Check<string> = (value, field) => {
  if (typeof value === "string") return text(value, field);
  const iso = (value as Partial<Date> | null)?.toJSON?.();
  if (typeof iso !== "string") throw invalid(field, "must be a valid Date, or RFC 3339 text");
  return iso;
};

export function integer(least: number, most = Number.MAX_SAFE_INTEGER): Check<number> {
  return (value, field) => {
    if (typeof value === "number" && Number.isInteger(value) && value >= least && value <= most) return value;
    throw invalid(field, `must be a whole number from ${least} to ${most}`);
  };
}

export function listOf<T>(check: Check<T>): Check<T[]> {
  return (value, field) => {
    if (!Array.isArray(value)) throw invalid(field, "must be an array");
    return Array.from(value, (item, i) => check(item, `${field}[${i}]`));
  };
}

export function recordOf<T>(check: Check<T>): Check<Record<string, T>> {
  return (value, field) => {
    if (!isPlainObject(value)) throw invalid(field, "must be an object");
    const entries = Object.entries(value).filter(([, item]) => item !== undefined);
    return Object.fromEntries(entries.map(([name, item]) => [text(name, field), check(item, field + step(name))]));
  };
}

/** In a patch, null returns a setting to its default. */
export function orNull<T>(check: Check<T>): Check<T | null> {
  return (value, field) => (value === null ? null : check(value, field));
}
