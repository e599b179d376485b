export const HOMES = "/home";
/** Models guess these names for any home, so they stand for the caller's own. */
export const GUESSED_NAMES = ["user", "usr"];
