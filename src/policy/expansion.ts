import type { Assignment, CommandArgument, Redirection, SyntaxNode, WordPart } from "unbash";
import { KIB } from "../protocol/limits.ts";
import { type Argument, programOf, textOf } from "./call.ts";

/** A longer value counts as unknown, or `a=$a$a` would double it on every line. */
const VALUE_LENGTH = 4 * KIB;
/** Braces that would make more words than this are left as written. */
const BRACE_WORDS = 1024;
/** Marks where an unquoted value splits into words. No real argument can hold it. */
const WORD_BREAK = "\0";

/** Works out what words become, as far as the script's own text tells. */
export class Expansion {
  readonly #variables = new Map([
    ["HOME", "~"],
    ["IFS", " "],
  ]);

  readonly #guesses: boolean;

  /** Without `guesses`, variables and substitutions stay as written even where the script suggests a value. */
  constructor(guesses: boolean) {
    this.#guesses = guesses;
  }

  set(name: string, value: string | undefined): void {
    if (value === undefined || value.length > VALUE_LENGTH) this.#variables.delete(name);
    else this.#variables.set(name, value);
  }

  assign({ name, value, append }: Assignment): void {
    const text = textOf(this.words(value.type === "Word" ? [value] : value.elements));
    this.set(name, append ? (this.#variables.get(name) ?? `\${${name}}`) + text : text);
  }

  words(words: readonly CommandArgument[]): Argument[] {
    return words.flatMap((word): Argument | Argument[] => {
      if (word.type === "Assignment") return { text: word.text, computed: true };
      return word.parts ? this.#expand(word.parts) : { text: word.value, computed: false };
    });
  }

  /** The text that a here-document or here-string supplies. */
  input(redirects: readonly Redirection[]): string | undefined {
    const source = redirects.findLast((redirect) => redirect.type !== "Redirect");
    if (source?.type === "HereString") return source.target && textOf(this.words([source.target]));
    if (source?.type !== "HereDoc") return undefined;
    if (source.delimiter?.quoted) return source.body.text;
    return source.body.parts ? this.#join(source.body.parts) : source.body.text.replace(/\\([$`\\])/g, "$1");
  }

  /** What `node` would print, if it only passes on text from the script. */
  output(node: SyntaxNode | undefined, piped?: () => string | undefined): string | undefined {
    if (node?.type === "Statement") return this.output(node.command, piped);
    if (node?.type === "Subshell" || node?.type === "BraceGroup") return this.output(node.body, piped);
    if (node?.type === "Script" || node?.type === "CompoundList") {
      const outputs = node.commands.map((command) => this.output(command, piped));
      return outputs.length === 0 || outputs.includes(undefined) ? undefined : outputs.join("\n");
    }
    if (node?.type !== "Command" || !node.name) return undefined;
    const [name, ...rest] = this.words([node.name, ...node.args]);
    const start = rest.findIndex((word) => !word.text.startsWith("-"));
    const operands = start < 0 ? [] : rest.slice(start);
    switch (programOf(name)) {
      case "echo":
        return textOf(operands).replaceAll("\\n", "\n");
      case "printf":
        return printed(operands);
      case "cat":
        return operands.length > 0 ? undefined : (this.input(node.redirects) ?? piped?.());
      case "tee":
        return this.input(node.redirects) ?? piped?.();
      case "which":
      case "command":
        return operands.length === 1 ? textOf(operands) : undefined;
      default:
        return undefined;
    }
  }

  #expand(parts: readonly WordPart[]): Argument[] {
    let texts = [""];
    for (const part of parts) {
      const choices = this.#choices(part);
      const endings = texts.length * choices.length > BRACE_WORDS ? [part.text] : choices;
      texts = texts.flatMap((text) => endings.map((ending) => text + ending));
    }
    const computed = parts.some(isComputed);
    return texts
      .flatMap((text) => text.split(WORD_BREAK))
      .filter((text) => text !== "" || !computed)
      .map((text) => ({ text, computed }));
  }

  #choices(part: WordPart): string[] {
    if (part.type === "BraceExpansion" && part.text.lastIndexOf("{") === 0 && part.text.includes(",")) {
      return part.text
        .slice(1, -1)
        .replace(/["'\\]/g, "")
        .split(",");
    }
    const value = this.#valueOf(part);
    if (value === undefined) return [part.text];
    const splits = part.type === "DoubleQuoted" ? /^"\$(@|\{@\}|\{\w+\[@\]\})"$/.test(part.text) : isComputed(part);
    return [splits && part.type !== "ProcessSubstitution" ? value.replace(/\s+/g, WORD_BREAK) : value];
  }

  #join(parts: readonly WordPart[]): string {
    return parts.map((part) => this.#valueOf(part) ?? part.text).join("");
  }

  #valueOf(part: WordPart): string | undefined {
    if (!this.#guesses && part.type.endsWith("Expansion")) return undefined;
    switch (part.type) {
      case "DoubleQuoted":
      case "LocaleString":
        return this.#join(part.parts);
      case "SimpleExpansion":
        return this.#variables.get(part.text.slice(1));
      case "ParameterExpansion": {
        const value = part.prefix ? undefined : this.#variables.get(part.parameter);
        if (!part.operation) return value;
        if (part.operation.type !== "Default" || part.operation.operator.endsWith("+")) return undefined;
        if (part.operation.operator.endsWith("?")) return value;
        return value || textOf(this.words([part.operation.operand]));
      }
      case "CommandExpansion":
        return this.output(part.script)?.trimEnd();
      default:
        return "value" in part ? part.value : undefined;
    }
  }
}

function isComputed(part: WordPart): boolean {
  if (part.type === "DoubleQuoted" || part.type === "LocaleString") return part.parts.some(isComputed);
  return part.type !== "Literal" && part.type !== "SingleQuoted" && part.type !== "AnsiCQuoted";
}

function printed([format, ...values]: readonly Argument[]): string {
  let output = "";
  let used = 0;
  // The format is used again for as long as it takes values.
  do output += format?.text.replace(/%[sb]/g, () => values[used++]?.text ?? "") ?? "";
  while (used > 0 && used < values.length);
  return output.replaceAll("\\n", "\n");
}
