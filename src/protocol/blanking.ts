/** Stands in output for a secret that was typed into the session. */
export const BLANK = "[secret]";

/** Tells a caller that the text is not exact, since the caller may write what it has read back to a file. */
export const BLANKED_NOTE = `${BLANK} stands for text that was once typed as a password, so do not copy it`;

/** The `blanked` field for a reply with these texts. In a session without secrets, `[secret]` is ordinary output. */
export function hasBlanks(hasSecrets: boolean | undefined, ...texts: (string | undefined)[]): true | undefined {
  return (hasSecrets && texts.some((text) => text?.includes(BLANK))) || undefined;
}
