// `send --secret` types nothing where it is known that the secret would show.
import { TagentError } from "../../protocol/errors.ts";
import type { Frame } from "../../pty/screen/frame.ts";
import type { LineModes } from "../../runtime/tty.ts";
import {
  asksForPassword,
  fieldLabel,
  findQuestion,
  isCommandPrompt,
  mayAskForSecret,
  offersKeys,
  showsChoices,
} from "../verdict/cues.ts";
import { isBlankable } from "./hidden-answer.ts";
import { BACKSPACE } from "./line-editors.ts";
import { show, type Typing } from "./reactions.ts";
import { MASKS } from "./secrets.ts";
import type { Surroundings } from "./surroundings.ts";

/** Throws where it is known that a secret would show. */
export function requireHidden({ terminal, commands }: Surroundings, modes: LineModes): void {
  if (!commands.turn || modes.echo || (!modes.canonical && takesCommands(terminal.screen.frame()))) throw echoOn();
}

/**
 * In raw mode the program decides what to echo. So unless it asks for a secret, and that could be blanked out of an echo,
 * the first character is typed alone. Throws if it shows. Returns what is left to type.
 */
export async function tryFirstCharacter(typing: Typing, secret: string): Promise<string> {
  const before = typing.session.terminal.screen.frame();
  const [first = ""] = secret;
  if (!/\S/.test(first) || ((asksForPassword(before) || mayAskForSecret(before)) && isBlankable(secret))) return secret;
  const after = await show(typing, first);
  const countIn = ({ lines }: Frame): number => lines.join("").split(first).length;
  // The character may have replaced a placeholder.
  const isAtCursor = after.beforeCursor.endsWith(first) && after.beforeCursor !== before.beforeCursor;
  if (typing.isGone() || first.match(MASKS) || !(isAtCursor || countIn(after) > countIn(before)))
    return secret.slice(first.length);
  await show(typing, BACKSPACE);
  throw echoOn();
}

function echoOn(): TagentError {
  const hint = "Wait for the password prompt, or have the program read it hidden, as `read -s` does.";
  return new TagentError("echo_on", "The terminal would show the secret, so it was not typed", hint);
}

/** Whether this is a shell, a REPL, an editor or a question for one key. There even the first character would do harm. */
function takesCommands(frame: Frame): boolean {
  if (asksForPassword(frame) || mayAskForSecret(frame)) return false;
  if (frame.isAlternate) return fieldLabel(frame) === "";
  const { text = "", isSigned } = findQuestion(frame) ?? {};
  return offersKeys(text) || showsChoices(frame) || (isCommandPrompt(frame) && !isSigned);
}
