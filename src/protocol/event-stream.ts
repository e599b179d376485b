/** Where a session's events are served as server-sent events. */
export const EVENTS_PATH = "/v1/pty/events";
/** These response headers say which session a stream is of, and after which event it begins. */
export const EVENTS_HEADERS = { id: "tagent-session", after: "tagent-after" } as const;
