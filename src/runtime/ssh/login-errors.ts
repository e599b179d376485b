import { stripVTControlCharacters } from "node:util";
import { TagentError } from "../../protocol/errors.ts";
import { shellQuote } from "../../pty/shell-quote.ts";

const MAX_QUOTED_LENGTH = 400;
/** Goes before the question of a jump host, among ssh's own complaints. */
export const JUMP_HOST_ASKS = "A jump host asks:";

/** Turns what `ssh` said on its way out into an error with the remedy. */
export function loginError(destination: string, complaint: string): TagentError {
  const said = lastWords(complaint) || "ssh ended without a word";
  const ssh = `\`ssh ${/^[\w@.:/-]+$/.test(destination) ? destination : shellQuote(destination)}\``;
  if (/IDENTIFICATION HAS CHANGED|REVOKED HOST KEY|[Hh]ost key for \S+ has changed/.test(complaint)) {
    const hint = `Someone may be intercepting the connection. Ask the host's owner for its fingerprint, and only then replace the old key; ${ssh} says where that is.`;
    return new TagentError("host_key_refused", `The host key of ${destination} has changed or was revoked`, hint);
  }
  if (/Host key verification failed/.test(complaint)) {
    const hint = `tagent accepts no key for you. Run ${ssh} yourself once, and check the fingerprint that it shows.`;
    return new TagentError("host_key_refused", `The host key of ${destination}, or of a jump host, is not known`, hint);
  }
  const question = complaint.split(JUMP_HOST_ASKS)[1]?.split("\n")[0];
  if (question !== undefined) {
    const hint = `Install a key on the jump host with \`ssh-copy-id\`, or \`run\` ${ssh} in a session here and answer with \`send --secret\`.`;
    return new TagentError(
      "login_refused",
      `A jump host to ${destination} took no key, and asks "${lastWords(question)}"`,
      hint,
    );
  }
  if (/Permission denied \(.*(password|keyboard-interactive)/.test(complaint)) {
    const hint = `Check the user's name. Then install a key with \`ssh-copy-id\` and load it with \`ssh-add\`, or \`run\` ${ssh} in a session here and answer with \`send --secret\`.`;
    return new TagentError("login_refused", `${destination} took no key, and wants a password: ${said}`, hint);
  }
  if (/Permission denied \(|Too many authentication failures/.test(complaint)) {
    const hint = `Check the user's name and the key with ${ssh}. A key with a passphrase must be loaded with \`ssh-add\`.`;
    return new TagentError("login_refused", `${destination} refused the login: ${said}`, hint);
  }
  const hint = `Check the name, the port, the network and your ssh configuration: ${ssh} must work.`;
  return new TagentError("host_unreachable", `Cannot reach ${destination}: ${said}`, hint);
}

/** The end of a program's output, on one line. Some of it may be the far side's, so it holds no control characters. */
export function lastWords(output: string): string {
  const lines = stripVTControlCharacters(output).split(/[\r\n]+/);
  const text = lines.map((line) => line.replace(/\p{Cc}/gu, " ").trim()).filter(Boolean);
  return text.slice(-3).join("; ").slice(-MAX_QUOTED_LENGTH);
}
