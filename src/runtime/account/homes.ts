export const HOMES = "/home";
/** A model that does not know its home guesses paths such as /home/user. So these names stand for the caller's home. */
export const GUESSED_NAMES = ["user", "usr"];
