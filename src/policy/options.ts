import { normalise, type ProgramCall } from "./call.ts";

/** A call's arguments in a form where order and spelling no longer count. */
export interface Usage {
  options: Set<string>;
  operands: string[];
  /** The operands that could be a subcommand: the first, and the next if that might be an option's value. */
  subcommands: string[];
}

/** Long options that nearly every program shortens to their first letter. */
const SHORTENED = ["--recursive", "--force", "--all", "--delete", "--yes"];
/** Programs whose options are whole words after one dash. */
const WORD_OPTION_PROGRAMS = new Set(["find", "go", "java", "openssl", "terraform"]);

export function usageOf({ program, words }: ProgramCall): Usage {
  const usage: Usage = { options: new Set(), operands: [], subcommands: [] };
  let optionsEnded = false;
  let afterOption = false;
  let subcommandSeen = false;
  for (const word of words.slice(1)) {
    const text = normalise(word.text);
    const isOption: boolean = !optionsEnded && text.length > 1 && text.startsWith("-");
    if (isOption && text === "--") optionsEnded = true;
    else if (isOption) for (const option of optionsIn(text, program)) usage.options.add(option);
    else {
      usage.operands.push(text);
      if (!subcommandSeen) usage.subcommands.push(text);
      subcommandSeen ||= !afterOption;
    }
    afterOption = isOption && !text.includes("=");
  }
  return usage;
}

function optionsIn(word: string, program: string): Iterable<string> {
  if (word.startsWith("--")) {
    // GNU programs accept any unambiguous beginning of a long option.
    if (SHORTENED.some((option) => option.startsWith(word))) return [word.slice(1, 3)];
  } else if (!WORD_OPTION_PROGRAMS.has(program) && !/^-\d+$/.test(word)) {
    return Array.from(new Set(word.slice(1)), (letter) => `-${letter}`);
  }
  return [word, ...word.split("=", 1)];
}
