/** tagent's own keys, which no child process may hold. */
const OWN_KEYS = /^(TAGENT_(LLM_)?API_KEY|OPEN_TERMINAL_API_KEY(_FILE)?|OPENROUTER_API_KEY)$/;
/** Keys that are removed from the server's environment only. A caller's programs may need the caller's own. */
const SERVER_KEYS = /^(OPENAI_API_KEY|(TAGENT_)?REDIS_URL)$/;
/** These describe the caller's terminal, and would mislead programs on a new one. */
const OUTER_TERMINAL = /^(TMUX(_PANE)?|STY|COLUMNS|LINES|TERMCAP|TERM_(PROGRAM(_VERSION)?|SESSION_ID)|TAGENT_FAMILY)$/;

export function withoutVariables(env: NodeJS.ProcessEnv, ...patterns: RegExp[]): Record<string, string> {
  const kept = (entry: [string, string | undefined]): entry is [string, string] =>
    entry[1] !== undefined && !patterns.some((pattern) => pattern.test(entry[0]));
  return Object.fromEntries(Object.entries(env).filter(kept));
}

/** What a session gets of its caller's environment. */
export function withoutOwnKeys(env: NodeJS.ProcessEnv): Record<string, string> {
  return withoutVariables(env, OWN_KEYS, OUTER_TERMINAL);
}

/** What a child gets of the server's environment. */
export function withoutServerKeys(env: NodeJS.ProcessEnv): Record<string, string> {
  return withoutVariables(env, OWN_KEYS, OUTER_TERMINAL, SERVER_KEYS);
}
