/** Where a session's events are served as server-sent events. */
export const EVENTS_PATH = "/v1/pty/events";
/** The response headers that name a stream's session, and the event after which the stream begins. */
export const EVENTS_HEADERS = { id: "tagent-session", after: "tagent-after" } as const;
