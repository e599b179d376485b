import { types } from "node:util";
import type { Call, CallOptions, Input, OperationName, Reply } from "../protocol/operations.ts";

const PATTERN_FIELDS = ["until", "expect", "if_prompt", "grep"] as const;

/** An operation's input, in which each pattern may also be a `RegExp`. */
export type ClientInput<Name extends OperationName> = WithRegExps<Input<Name>>;
type WithRegExps<Fields> = {
  [Key in keyof Fields]: Key extends (typeof PATTERN_FIELDS)[number] ? Fields[Key] | RegExp : Fields[Key];
};

export type ClientCall = <Name extends OperationName>(
  name: Name,
  input: ClientInput<Name> | Input<Name>,
  options?: CallOptions,
) => Promise<Reply<Name>>;

/** Wraps `call` to send each `RegExp` as its source, with its flags in front. Flags such as `g` are left out. */
export function takingRegExps(call: Call): ClientCall {
  return (name, input, options) => {
    const fields: Record<string, unknown> = { ...input };
    for (const field of PATTERN_FIELDS) {
      const pattern = fields[field];
      if (!types.isRegExp(pattern)) continue;
      const flags = pattern.flags.replace(/[^isuv]/g, "");
      fields[field] = flags ? `(?${flags})${pattern.source}` : pattern.source;
    }
    return call(name, fields as Input<typeof name>, options);
  };
}
