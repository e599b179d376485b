// Lists the programs that a bash script could start, without running any of it. Matching the raw text would refuse
// `echo reboot` and miss `sudo sh -c 'reboot'`. So the script is parsed, and every branch, loop, function and
// substitution is visited. `expansion.ts` works out the words as far as the script itself tells, and `wrappers.ts`
// finds the commands inside `sudo`, `xargs`, `sh -c` and the like, which are then read in the same way.
import {
  type Command,
  forEachChild,
  type ParsedScript,
  type Pipeline,
  parse,
  type Redirection,
  type SyntaxNode,
  type While,
} from "unbash";
import { LIMITS } from "../protocol/limits.ts";
import {
  type Argument,
  type Loop,
  normalise,
  type ProgramCall,
  programOf,
  type Redirect,
  type Surroundings,
  textOf,
} from "./call.ts";
import { Expansion } from "./expansion.ts";
import { launchesOf, type StandardInput, type Wrapped } from "./wrappers.ts";

export interface ReadScript {
  text: string;
  /** Every program that the script could start, on any branch, in the order written. */
  calls: ProgramCall[];
  syntaxError?: string;
}

interface Scope extends Surroundings {
  depth: number;
  input: StandardInput;
}

const KEYWORDS = /^(?:\s*(?:if|then|elif|else|while|until|do|!|\w+=\S*)\s)+/;
const UNKNOWN_VALUE = /^\$(\w+|\{\w+\})$/;

/** Throws a RangeError if the text nests deeper than the limit. */
export function readScript(text: string, { guesses }: { guesses: boolean } = { guesses: true }): ReadScript {
  const script: ReadScript = { text, calls: [] };
  new Reader(script, new Expansion(guesses)).read(text, { wrappers: [], loops: [], depth: 0, input: () => undefined });
  return script;
}

class Reader {
  readonly #script: ReadScript;
  readonly #expansion: Expansion;

  constructor(script: ReadScript, expansion: Expansion) {
    this.#expansion = expansion;
    this.#script = script;
  }

  read(text: string, scope: Scope, tree: ParsedScript = parse(text)): void {
    const inner = deeper(scope);
    this.#visitChildren(tree, inner);
    if (!tree.errors?.[0]) return;
    this.#script.syntaxError ??= tree.errors[0].message;
    this.#readLoosely(text, inner);
  }

  /**
   * Bash runs the lines before a syntax error, and another shell may accept them all. The tree cannot be trusted then,
   * so whatever follows an operator counts as a command, quoted or not.
   */
  #readLoosely(text: string, scope: Scope): void {
    for (const piece of text.replace(/["'\\]/g, "").split(/[;&|(){}`\n]/)) {
      const words = piece.replace(KEYWORDS, "").match(/\S+/g);
      if (words)
        this.#call(
          words.map((word) => ({ text: word, computed: true })),
          [],
          scope,
        );
    }
  }

  #visit(node: SyntaxNode, scope: Scope): void {
    switch (node.type) {
      case "Command":
        this.#visitCommand(node, scope);
        break;
      case "Pipeline":
        this.#visitPipeline(node, scope);
        break;
      case "Redirected":
        this.#call([], this.#redirects(node.redirects), scope);
        this.#visitChildren(node, { ...scope, input: () => this.#expansion.input(node.redirects) ?? scope.input() });
        break;
      case "CommandExpansion":
      case "ProcessSubstitution":
      case "ArithmeticCommandExpansion":
        if (node.script) this.read(node.text, scope, node.script);
        else this.#readLoosely(node.text, scope);
        break;
      case "Assignment":
        this.#visitChildren(node, scope);
        this.#expansion.assign(node);
        break;
      default:
        this.#visitChildren(node, this.#scopeInside(node, scope));
    }
  }

  #visitChildren(node: SyntaxNode, scope: Scope): void {
    forEachChild(node, (child) => this.#visit(child, scope));
  }

  #scopeInside(node: SyntaxNode, scope: Scope): Scope {
    const inLoop = (kind: Loop["kind"]): Scope => ({ ...scope, loops: [...scope.loops, { kind }] });
    switch (node.type) {
      case "CompoundList":
        return deeper(scope);
      case "Statement":
        return node.background ? { ...scope, background: true } : scope;
      case "Function":
        return {
          ...scope,
          // The body runs where it is called, not where it is defined.
          pipeline: undefined,
          background: false,
          definition: { name: node.name.value.toLowerCase(), wrappers: scope.wrappers.length },
        };
      case "For":
        this.#expansion.set(node.name.value, undefined);
        return inLoop("for");
      case "While":
        return inLoop(isWhileTrue(node) ? "while-true" : "other");
      case "ArithmeticFor":
      case "Select":
        return inLoop("other");
      default:
        return scope;
    }
  }

  #visitPipeline(node: Pipeline, scope: Scope): void {
    const pipeline = node.commands.length > 1 ? node : scope.pipeline;
    let input = scope.input;
    for (const command of node.commands) {
      const piped = input;
      this.#visit(command, { ...scope, pipeline, input: piped });
      input = () => this.#expansion.output(command, piped);
    }
  }

  #visitCommand(node: Command, scope: Scope): void {
    const words = node.name ? this.#expansion.words([node.name, ...node.args]) : [];
    const input = (): string | undefined =>
      this.#expansion.input(node.redirects) ?? this.#substitutedFile(node) ?? scope.input();
    this.#visitChildren(node, scope);
    this.#call(words, this.#redirects(node.redirects), { ...scope, input });
  }

  /** The text behind `<(…)`, which a shell reads just as it would read standard input. */
  #substitutedFile({ suffix }: Command): string | undefined {
    const file = suffix
      .map((item) => (item.type === "Redirect" ? item.target : item))
      .map((word) => (word?.type === "Word" ? word.parts?.[0] : undefined))
      .find((part) => part?.type === "ProcessSubstitution");
    return this.#expansion.output(file?.script);
  }

  #redirects(redirects: readonly Redirection[]): Redirect[] {
    return redirects.flatMap((redirect) => {
      if (redirect.type !== "Redirect" || !redirect.target) return [];
      const writes = redirect.operator.includes(">");
      return this.#expansion.words([redirect.target]).map(({ text }) => ({ writes, path: normalise(text) }));
    });
  }

  #call(words: readonly Argument[], redirects: readonly Redirect[], scope: Scope): void {
    const program = programOf(words[0]);
    // `$SUDO reboot`: a variable of unknown value may well be empty, or a wrapper.
    const known = words.findIndex(({ text }) => !UNKNOWN_VALUE.test(text));
    const launches = known > 0 ? [{ words: words.slice(known) }] : launchesOf(program, words.slice(1), scope.input);
    this.#script.calls.push({ program, words, redirects, place: scope, wraps: launches.length > 0 });
    for (const launch of launches) this.#launch(launch, { ...scope, wrappers: [...scope.wrappers, program] });
  }

  #launch(launch: Wrapped, scope: Scope): void {
    if ("words" in launch) {
      this.#call(launch.words, [], deeper(scope));
      return;
    }
    if (launch.parameters?.length) {
      for (const [index, { text }] of launch.parameters.entries()) this.#expansion.set(String(index), text);
      this.#expansion.set("@", textOf(launch.parameters.slice(1)));
    }
    // If the script itself came from standard input, nothing is left there for its commands.
    const input = (): string | undefined => {
      const text = scope.input();
      return text === launch.script ? undefined : text;
    };
    this.read(launch.script, { ...scope, input });
  }
}

function deeper(scope: Scope): Scope {
  if (scope.depth >= LIMITS.policyDepth) throw new RangeError("The command nests too deeply");
  return { ...scope, depth: scope.depth + 1 };
}

function isWhileTrue({ kind, clause }: While): boolean {
  const test = clause.commands.at(-1)?.command;
  return kind === "while" && test?.type === "Command" && test.name?.value.toLowerCase() === "true";
}
