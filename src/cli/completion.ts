import type { Command } from "commander";
import { shellQuote as quote } from "../pty/shell-quote.ts";

interface Word {
  text: string;
  description: string;
}

/** What may be typed after one verb. */
interface VerbLevel {
  /** Such as "tagent pty run". */
  path: string;
  /** The verb's subcommands, or the choices of its first argument. */
  words: Word[];
  flags: (Word & { takesValue: boolean; choices: readonly string[] })[];
  takesSession: boolean;
}

/** Lists each verb before its parent, so that the first path that begins a command line is the most specific. */
export function levelsOf(command: Command, path = command.name()): VerbLevel[] {
  const help = command.createHelp();
  const [first] = command.registeredArguments;
  const verbs = help.visibleCommands(command).filter((verb) => command.commands.includes(verb));
  const words = [
    ...verbs.map((verb) => ({ text: verb.name(), description: verb.description() })),
    ...(first?.argChoices ?? []).map((text) => ({ text, description: "" })),
  ];
  const flags = help
    .visibleOptions(command)
    .flatMap(({ long, short, description, required: takesValue, argChoices: choices = [] }) =>
      [long, short].flatMap((text) => (text ? { text, description, takesValue, choices } : [])),
    );
  const own = { path, words, flags, takesSession: first?.name() === "id" };
  return [...verbs.flatMap((verb) => levelsOf(verb, `${path} ${verb.name()}`)), own];
}

const fishQuote = (text: string): string => `'${text.replace(/['\\]/g, "\\$&")}'`;
const sessions = (shell: string): string => `tagent completion ${shell} --sessions 2>/dev/null`;

/** The arms of a `case` on `$line`, one for each level, in the syntax that bash and zsh share. */
function arms(levels: readonly VerbLevel[], show: (word: Word) => string): string {
  const list = (words: readonly Word[]): string => `(${words.map((word) => quote(show(word))).join(" ")})`;
  const arm = ({ path, words, flags, takesSession }: VerbLevel): string => {
    const valued = flags.filter((flag) => flag.takesValue).map(({ text, choices }) => `${text}=${choices.join(",")}`);
    const fields = `place=${quote(`${path} `)} verbs=${list(words)} flags=${list(flags)} valued=' ${valued.join(" ")} '`;
    return `    ${quote(`${path} `)}*) ${fields}${takesSession ? " session=1" : ""} ;;`;
  };
  return levels.map(arm).join("\n");
}

function bash(levels: readonly VerbLevel[]): string {
  return `_tagent() {
  local IFS=$' \\t\\n' line=tagent place verbs flags valued session= choices index
  local current=\${COMP_WORDS[COMP_CWORD]} previous=\${COMP_WORDS[COMP_CWORD-1]}
  for ((index = 1; index < COMP_CWORD; index++)); do line+=" \${COMP_WORDS[index]}"; done
  case "$line " in
${arms(levels, ({ text }) => text)}
  esac
  if [[ $valued == *" $previous="* ]]; then
    choices=\${valued#*" $previous="} choices=\${choices%% *} choices=\${choices//,/ }
  elif [[ $current == -* ]]; then choices=\${flags[*]}
  elif [[ "$line " == "$place" ]]; then choices="\${verbs[*]-} \${session:+$(${sessions("bash")})}"
  fi
  COMPREPLY=($(compgen -W "\${choices-}" -- "$current"))
}
complete -o default -F _tagent tagent
`;
}

function zsh(levels: readonly VerbLevel[]): string {
  return `#compdef tagent
_tagent() {
  local line="tagent \${words[2,CURRENT-1]}" previous=\${words[CURRENT-1]} place valued session choices
  local -a verbs flags
  line="\${line% } "
  case $line in
${arms(levels, ({ text, description }) => (description ? `${text}:${description}` : text))}
  esac
  if [[ $valued == *" $previous="* ]]; then
    choices=\${\${valued#*" $previous="}%% *}
    if [[ -n $choices ]]; then compadd -- \${(s:,:)choices}; else _files; fi
  elif [[ $PREFIX == -* ]]; then _describe flag flags
  elif [[ $line == "$place" && -n $session ]]; then compadd -- $(${sessions("zsh")})
  elif [[ $line == "$place" && $#verbs -gt 0 ]]; then _describe verb verbs
  else _files
  fi
}
if [[ $funcstack[1] == _tagent ]]; then _tagent "$@"
else
  (( $+functions[compdef] )) || { autoload -Uz compinit && compinit -i; }
  compdef _tagent tagent
fi
`;
}

function fish(levels: readonly VerbLevel[]): string {
  const rules = levels.flatMap(({ path, words, flags, takesSession }) => {
    const [directly, within] = ["__tagent_at", "__tagent_in"].map((test) => `complete -c tagent -n '${test} ${path}'`);
    return [
      ...words.map(({ text, description }) => `${directly} -f -a ${text} -d ${fishQuote(description)}`),
      ...(takesSession ? [`${directly} -f -a '(${sessions("fish")})'`] : []),
      ...flags.map(({ text, description, takesValue, choices }) => {
        const name = text.startsWith("--") ? `-l ${text.slice(2)}` : `-s ${text.slice(1)}`;
        const value = choices.length > 0 ? ` -x -a '${choices.join(" ")}'` : takesValue ? " -r" : "";
        return `${words.length > 0 ? directly : within} ${name}${value} -d ${fishQuote(description)}`;
      }),
    ];
  });
  return `function __tagent_line
  string join ' ' -- tagent (commandline -opc)[2..]
end
function __tagent_at
  test "$argv" = (__tagent_line | string collect)
end
function __tagent_in
  string match -q -- "$argv *" (__tagent_line)' '
end
complete -c tagent -e
${rules.join("\n")}
`;
}

export const SCRIPTS = { bash, zsh, fish };
