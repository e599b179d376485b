// The words that scripts are written in. A moment is a pair: a step, and the truth when that step should return.

// Steps. Their options are those of the HTTP API, such as `until`, `timeout_ms` and `new`.
export const run = (command, options) => ({ verb: "run", command, ...options });
export const send = (text, options) => ({ verb: "send", text, ...options });
export const type = (text, options) => send(text, { enter: false, ...options });
export const press = (keys, options) => ({ verb: "press", keys: keys.split(" "), ...options });
export const wait = (options) => ({ verb: "wait", ...options });

/** A question that is not reported within this time is missed. */
export const STEP_TIMEOUT_MS = 15_000;
/** For a step that should run into its timeout. */
export const BRIEFLY = { timeout_ms: 1000 };
/** For a step that starts a JVM or another large program. */
export const PATIENTLY = { timeout_ms: 60_000 };

// Truths. Each takes the strings or patterns that the reply must show. Choose text which the program prints when it
// gets there and no sooner, so that neither an echo nor the previous screen has it.

/** The program waits for the person. */
export const input = (...shows) => ({ state: "input", secret: false, shows });
/** The program waits for something that it hides or masks. */
export const secret = (...shows) => ({ state: "input", secret: true, shows });
/** The program is at work or serves, and asks nothing. */
export const running = (...shows) => ({ state: "running", shows });
/** The program has opened $PORT, has printed that number, and is idle. The step must say so before its timeout. */
export const listening = (...shows) => ({ state: "running", listens: true, shows });
/** What the step's `until` looks for has just appeared. */
export const matched = (...shows) => ({ state: "matched", shows });
/** The command has ended. */
export const done = (code, ...shows) => ({ state: "done", code, shows });

// A moment may hold more after its truth.

/** This item is under the menu's cursor. */
export const selected = (text) => ({ selected: text });
/** The prompt does not hold this text, which is only a hint in the empty field. */
export const placeholder = (text) => ({ placeholder: text });
/** The program asks on one line, and offers nothing to choose from. */
export const NO_MENU = { noMenu: true };
/** The program itself prints this line, or a line that matches, so it is no stray echo or prompt. */
export const prints = (...lines) => ({ prints: lines });
/** Nothing on the screen is selected, whatever its colours. */
export const NO_SELECTION = { noSelection: true };
/** The next step is not taken until this has appeared too. That wait is not judged. */
export const thenShows = (text) => ({ thenShows: text });
