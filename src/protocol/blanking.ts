/** Stands in output for a secret that was typed into the session. */
export const BLANK = "[secret]";

/** A caller may write what it has read back to a file, so it has to know that the text is not exact. */
export const BLANKED_NOTE = `${BLANK} stands for text that was once typed as a password, so do not copy it`;

/** The field `blanked` of a reply with these texts. Without secrets, such a word can only be the program's own. */
export function hasBlanks(hasSecrets: boolean | undefined, ...texts: (string | undefined)[]): true | undefined {
  return (hasSecrets && texts.some((text) => text?.includes(BLANK))) || undefined;
}
