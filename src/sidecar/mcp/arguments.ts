// Clients add arguments of their own to every tool, such as `wait_for_previous`, and pass them on. Those must not fail a
// call. But to ignore `session` or `cwd` would type into the wrong program, or run a command in the wrong directory. So an
// unknown argument is dropped only if it resembles nothing that tagent has. The others stay, for validation to refuse.
import { distance } from "fastest-levenshtein";
import { OPERATIONS } from "../../protocol/operations.ts";

/** Known to be a client's, and so not worth a remark. */
const ADDED_BY_CLIENTS = /^(wait_for_previous$|_)/;
const ID = /[\W_](ids?|name)$|[a-z](Ids?|ID|Name)$|^(shell|job|task|handle)$/;
const ID_OF_CALL = /^_|^(tool)?_?(call|use|request|trace|message|turn|thread|conversation)/i;
/** What other tools call our arguments, and other words that would change what a call does. */
const TELLING_WORDS = new Set(
  [
    "session sid terminal term pty pane tab window target process pid",
    "cmd script input stdin key newline submit password hidden sensitive",
    "dir directory workdir folder path environment host container docker kubernetes pod namespace sudo dry",
    "timeout pattern regex match prompt",
  ].flatMap((words) => words.split(" ")),
);
const NATIVE_FIELDS = new Set(Object.values(OPERATIONS).flatMap(({ input }) => Object.keys(input.shape)));

export interface Sorted {
  args: Record<string, unknown>;
  /** The names of dropped arguments that the model may have meant for us. */
  ignored: string[];
}

/** `fields` are the tool's own. */
export function dropForeign(given: Record<string, unknown>, fields: readonly string[]): Sorted {
  // Without `id` the call would go to the client's own session, and not to the one that `shell_id` or `task_id` means.
  const isUnaddressed = fields.includes("id") && (given.id ?? given.ids) == null;
  const mayNameSession = (key: string): boolean => isUnaddressed && ID.test(key) && !ID_OF_CALL.test(key);
  const foreign = Object.keys(given).filter(
    (key) => !fields.includes(key) && !mayBeOurs(key, fields) && !mayNameSession(key),
  );
  return {
    args: Object.fromEntries(Object.entries(given).filter(([key]) => !foreign.includes(key))),
    ignored: foreign.filter((key) => !ADDED_BY_CLIENTS.test(key)),
  };
}

function mayBeOurs(key: string, fields: readonly string[]): boolean {
  if (ADDED_BY_CLIENTS.test(key)) return false;
  const words = key.split(/[\W_]+|(?<=[a-z])(?=[A-Z])/).map((word) => word.toLowerCase());
  const name = words.join("_");
  // Of the names that clients add, many end in `id`.
  const isTelling = (word: string): boolean => word !== "id" && (TELLING_WORDS.has(word) || fields.includes(word));
  const isNear = (known: string): boolean => distance(name, known) <= (known.length > 3 ? 2 : 1);
  return NATIVE_FIELDS.has(name) || words.some(isTelling) || [...fields, "session", "timeout"].some(isNear);
}
