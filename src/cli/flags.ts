import { InvalidArgumentError } from "commander";
import { FORMS, type Form } from "../settings/settings.ts";

// Makes a parser for commander, which puts the flag's name in front of the parser's error.

export function inForm<Value>({ expected, parse }: Form<Value>): (text: string) => Value {
  return (text) => parse(text) ?? reject(`It must be ${expected}.`);
}

export const duration = inForm(FORMS.duration);

export function integer(min: number, max = Number.MAX_SAFE_INTEGER): (text: string) => number {
  const range = max === Number.MAX_SAFE_INTEGER ? `of ${min} or more` : `from ${min} to ${max}`;
  return (text) =>
    /^\d+$/.test(text) && Number(text) >= min && Number(text) <= max
      ? Number(text)
      : reject(`It must be a whole number ${range}.`);
}

/** Rows or columns, where 0 stands for the default. */
export function dimension(min: number, max: number): (text: string) => number {
  return (text) => (text === "0" ? 0 : integer(min, max)(text));
}

/** A repeatable `KEY=VALUE`. */
export function assignments(text: string, earlier: Record<string, string> = {}): Record<string, string> {
  const [, key, value = ""] = /^([^=]+)=(.*)$/s.exec(text) ?? [];
  return key === undefined ? reject("It must be KEY=VALUE.") : { ...earlier, [key]: value };
}

export function reject(reason: string): never {
  throw new InvalidArgumentError(reason);
}
