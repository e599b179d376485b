import { type Command, Option } from "commander";
import { RUNTIMES, type RuntimeKind } from "../protocol/terminal.ts";
import { CONFINED_KINDS } from "../runtime/kinds.ts";

export type KindFlags = Partial<Record<RuntimeKind, boolean>>;

/** Adds a flag for each confined kind of place, such as `--docker`. At most one of them may be given. */
export function addKindFlags(command: Command, describe: (place: string) => string): Command {
  for (const [index, kind] of CONFINED_KINDS.entries()) {
    const option = new Option(`--${kind}`, describe(RUNTIMES[kind].place));
    command.addOption(option.conflicts(CONFINED_KINDS.slice(0, index)));
  }
  return command;
}

export function chosenKind(flags: KindFlags): RuntimeKind | undefined {
  return CONFINED_KINDS.find((kind) => flags[kind]);
}
