import type { Frame } from "../../pty/screen/frame.ts";
import { SILENT, unlessSilent } from "../../runtime/silence.ts";
import type { LineModes } from "../../runtime/tty.ts";
import { asksForPassword, mayAskForSecret } from "../verdict/cues.ts";
import { edit, noteCallerKeys } from "./hidden-answer.ts";
import type { Surroundings } from "./surroundings.ts";

export const MASKS = /[*•▪●]/g;

/** Whether the answer to this prompt is hidden or masked. In raw mode only the wording tells. */
export function hidesAnswer(frame: Frame, modes: LineModes | undefined): boolean {
  return modes !== undefined && !modes.echo && (modes.canonical || asksForPassword(frame));
}

/** Whether input that is typed now would be hidden or masked. A program that has its echo off while it works asks for nothing. */
export function hidesInput({ terminal, commands, watcher }: Surroundings, modes: LineModes | undefined): boolean {
  if (!commands.turn || modes?.echo !== false) return false;
  const frame = terminal.screen.frame();
  return hidesAnswer(frame, modes) && (watcher.foreground?.job.wait !== "none" || mayAskForSecret(frame));
}

/** Whether a program has shown a mask for each character of `text`. That tells a secret whatever the prompt's wording. */
export function isMasked(text: string, before: Frame, after: Frame): boolean {
  const masksIn = (shown: string): number => shown.match(MASKS)?.length ?? 0;
  const added = masksIn(after.lines.join("")) - masksIn(before.lines.join(""));
  return added >= [...text].length && !after.lines.some((line) => line.includes(text));
}

/** Call this before keys are typed without a step. It looks at the program to learn whether they are a secret. */
export async function noteRawInput(session: Surroundings, keys: string): Promise<void> {
  const { terminal, commands, watcher, tty } = session;
  const look = async (): Promise<LineModes | undefined> => {
    await Promise.all([watcher.look(), terminal.screen.settled()]);
    return watcher.modes();
  };
  // Keys such as Ctrl+C must not wait for a look. They can only end or edit an answer that is already a secret.
  if (edit("", keys).trim() === "") return noteCallerKeys(session, keys, commands.turn !== undefined);
  const modes = commands.turn && (await unlessSilent(tty.system, look(), () => true));
  const isHidden = modes === SILENT ? asksForPassword(terminal.screen.frame()) : hidesInput(session, modes);
  noteCallerKeys(session, keys, isHidden);
}
