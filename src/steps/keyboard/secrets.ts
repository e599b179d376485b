import { TagentError } from "../../protocol/errors.ts";
import { MIN_REDACTED_BYTES } from "../../pty/redactor.ts";
import type { LineModes } from "../../runtime/tty.ts";
import type { StepSession } from "../step-session.ts";
import { asksForPassword, findQuestion, mayAskForSecret } from "../verdict/cues.ts";

/**
 * Throws unless the secret would stay hidden.
 *
 * In raw mode the program decides what to echo: a REPL shows everything, and the same modes hide a password behind ssh.
 * There the prompt has to ask for one, and the secret has to be long enough to be blanked out of an echo.
 */
export function requireHidden({ terminal, commands }: StepSession, secret: string, modes: LineModes): void {
  const frame = terminal.screen.frame();
  // A shell's prompt in a directory named `secrets` asks for none.
  const asked =
    asksForPassword(frame) || (mayAskForSecret(frame) && !/[$#%]\s*$/.test(findQuestion(frame)?.text ?? ""));
  const hidden = !modes.echo && (modes.canonical || (asked && Buffer.byteLength(secret) >= MIN_REDACTED_BYTES));
  if (!commands.turn || !hidden) {
    const hint = "Wait for the password prompt, or have the program read it hidden, as `read -s` does.";
    throw new TagentError("echo_on", "The terminal would show the secret, so it was not typed", hint);
  }
}
