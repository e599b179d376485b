/** Whom a terminal or a command belongs to in a chat application. "" stands for a user or a chat that was not named. */
export interface Party {
  user: string;
  chat: string;
}

/** Whether `party` is the one that a caller names. A field that the caller leaves out matches any value. */
export function isNamed(party: Party, { user = party.user, chat = party.chat }: Partial<Party>): boolean {
  return user === party.user && chat === party.chat;
}
