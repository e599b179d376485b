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
import { isBlankable, isSamePrompt } from "./hidden-answer.ts";
import { BACKSPACE } from "./line-editors.ts";
import { show, type Typing } from "./reactions.ts";
import { MASKS } from "./secrets.ts";
import type { Surroundings } from "./surroundings.ts";

/** Throws unless the kernel hides what is typed, or the program asks for a password that could be blanked out of an echo. */
export function requireHidden(session: Surroundings, secret: string, modes: LineModes): void {
  if (!isSurelyHidden(session, secret, modes)) throw echoOn();
}

/**
 * Like `requireHidden`, but also takes a field with any other wording. In raw mode the program decides what to echo, so
 * the secret's start is typed alone, to see whether it shows. Returns what is left to type.
 */
export async function tryStart(typing: Typing, secret: string, modes: LineModes): Promise<string> {
  const { session } = typing;
  const { terminal, watcher, commands } = session;
  if (isSurelyHidden(session, secret, modes)) return secret;
  // The echo of a space or of a mask's own character would tell nothing.
  const telling = [...secret].find((character) => /\S/.test(character) && !character.match(MASKS));
  const before = terminal.screen.frame();
  if (!commands.turn || modes.echo || !telling || !isField(before)) throw echoOn();
  const reader = watcher.foreground?.process.pid;
  const start = secret.slice(0, secret.indexOf(telling) + telling.length);
  const after = await show(typing, start);
  const countIn = ({ lines }: Frame): number => lines.join("").split(telling).length;
  // The character may have replaced a placeholder.
  const isAtCursor = after.beforeCursor.endsWith(telling) && after.beforeCursor !== before.beforeCursor;
  const isStillAsking = !typing.isGone() && watcher.foreground?.process.pid === reader && isSamePrompt(before, after);
  if (isStillAsking && !isAtCursor && countIn(after) <= countIn(before)) return secret.slice(start.length);
  await show(typing, BACKSPACE.repeat([...start].length));
  throw echoOn();
}

function isSurelyHidden({ terminal, commands }: Surroundings, secret: string, modes: LineModes): boolean {
  if (!commands.turn || modes.echo) return false;
  return modes.canonical || secret === "" || (asksForPassword(terminal.screen.frame()) && isBlankable(secret));
}

/** Whether a field is open. To a shell, a REPL, a pager, an editor or a menu, even one character would be a command. */
function isField(frame: Frame): boolean {
  if (asksForPassword(frame)) return true;
  const label = fieldLabel(frame);
  if (!/\p{L}/u.test(label) || offersKeys(label) || showsChoices(frame)) return false;
  if (frame.isAlternate || findQuestion(frame)?.isSigned) return true;
  return mayAskForSecret(frame) || (/[:：?？ ]$/.test(frame.beforeCursor) && !isCommandPrompt(frame));
}

function echoOn(): TagentError {
  const hint = "Wait for the password prompt, or have the program read it hidden, as `read -s` does.";
  return new TagentError("echo_on", "The terminal would show the secret, so it was not typed", hint);
}
