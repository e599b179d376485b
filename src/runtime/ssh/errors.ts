import { stripVTControlCharacters } from "node:util";
import { TagentError } from "../../protocol/errors.ts";
import { shellQuote } from "../../pty/shell-quote.ts";
import { SSH_FAILED } from "./command.ts";

const MAX_QUOTED_LENGTH = 400;
/** The askpass script prints this before a jump host's question, so that the question can be found in ssh's output. */
export const JUMP_HOST_ASKS = "A jump host asks:";
/** The master prints this when its command has ended, so the login had succeeded. */
const COMMAND_ENDED = /Connection to \S+ closed\.\s*$/;
const STARTUP_REMEDY =
  "In ~/.bashrc, ~/.zshenv or config.fish, start programs and ask questions only if the shell is interactive, as in `case $- in *i*) exec fish ;; esac`. Or `run --enter` ssh in a session here.";
const NO_TERMINAL = "PTY allocation request failed";

/** Turns what `ssh` said on its way out into an error with the remedy. */
export function loginError(destination: string, complaint: string): TagentError {
  if (COMMAND_ENDED.test(complaint) || complaint.includes(NO_TERMINAL)) return keeperError(destination, complaint);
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

/** For a login that has succeeded, but whose first command has not. `output` is that command's and the master's. */
export function keeperError(destination: string, output: string): TagentError {
  if (output.includes(NO_TERMINAL)) return noTerminal(destination);
  const said = lastWords(output.replace(COMMAND_ENDED, "")) || "it did not answer";
  const hint = "It needs /bin/sh and a writable /tmp, no forced command, and startup files that ask nothing.";
  return new TagentError("spawn_failed", `Logged in to ${destination}, but cannot run a command: ${said}`, hint);
}

/** For a client that has ended with `code` before `program` began, on a connection that is still up. */
export function startError(destination: string, program: string, code: number | null, output: string): TagentError {
  if (output.includes(NO_TERMINAL)) return noTerminal(destination);
  const said = lastWords(output);
  if (code === SSH_FAILED && !said) {
    const hint = "Stop a session that has joined, start one with --ssh, or raise MaxSessions in its sshd_config.";
    return new TagentError("limit_reached", `${destination} allows no more programs on one connection`, hint);
  }
  const message = `Failed to start ${program} on ${destination}${said && `: ${said}`}`;
  return new TagentError("spawn_failed", message, `A startup file there may be the cause. ${STARTUP_REMEDY}`);
}

/** For a command that a startup file keeps from running. `program` is what has the terminal instead, if that is known. */
export function startupError(destination: string, program: string | undefined, output: string): TagentError {
  // The last line may be a question. That of a full-screen program is only drawing.
  const said = output.includes("\x1b[?1049h") ? "" : lastWords(output.trimEnd().replace(/.*[\r\n]/s, ""));
  const cause = program
    ? `has left ${lastWords(program)} waiting for input`
    : "starts another program in the shell's place, or reads its input";
  const message = `Logged in to ${destination}, but cannot run a command: a startup file ${cause}${said && ` (${said})`}`;
  return new TagentError("spawn_failed", message, STARTUP_REMEDY);
}

function noTerminal(destination: string): TagentError {
  const hint = "Look for PermitTTY in its sshd_config, and for `restrict` or `no-pty` in authorized_keys.";
  return new TagentError("spawn_failed", `${destination} gives this login no terminal`, hint);
}

/** The end of a program's output, on one line. Control characters are taken out, since the far side may have written them. */
export function lastWords(output: string): string {
  const lines = stripVTControlCharacters(output).split(/[\r\n]+/);
  const text = lines.map((line) => line.replace(/\p{Cc}/gu, " ").trim()).filter(Boolean);
  return text.slice(-3).join("; ").slice(-MAX_QUOTED_LENGTH);
}
