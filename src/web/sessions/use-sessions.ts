import { useRef } from "preact/hooks";
import { PAGE_ROUTES, type SessionOverview, type SessionsReply } from "../../protocol/page.ts";
import { fetchJson } from "../api.ts";
import { useLoaded } from "../hooks.ts";

/** Stopped sessions are polled less often: they are read from the server's disk, and there may be thousands. */
const EVERY_MS = { live: 750, stopped: 10_000 };
/** The timeout of a poll, so that a hung server is noticed. Longer than a server takes to restore its sessions. */
const PATIENCE_MS = 7000;

export interface SessionsState {
  /** Undefined until the server has answered once. While there is an `error`, their states are `unknown`. */
  sessions: SessionOverview[] | undefined;
  server: SessionsReply["server"];
  error: unknown;
  reload(): void;
}

/** The server's sessions, kept current. The session `openId` stays in the list while it is being stopped. */
export function useSessions(openId: string | undefined): SessionsState {
  const live = useLoaded((signal) => list(false, signal), [], EVERY_MS.live);
  const current = live.value?.sessions;
  const open = useRef<SessionOverview | undefined>(undefined);
  const all = useLoaded((signal) => list(true, signal), [current?.map(({ id }) => id).join()], EVERY_MS.stopped);
  const state = { server: live.value?.server, error: live.error, reload: live.reload };
  if (!current || (!all.value && !all.error)) return { ...state, sessions: undefined };

  const stopped = all.value?.sessions.filter(({ state }) => state === "stopped") ?? [];
  // Until its processes have ended, a session is in neither list.
  const stopping: SessionOverview[] = open.current ? [{ ...open.current, state: "stopped", exited: true }] : [];
  const known = current.map((session): SessionOverview => (live.error ? { ...session, state: "unknown" } : session));
  // Of each session, only the last of these entries counts.
  const entries = [...stopping, ...stopped, ...known];
  const latest = new Map(entries.map((session) => [session.id, session]));
  const sessions = entries.filter((session) => latest.get(session.id) === session);
  open.current = findSession(sessions, openId);
  return { ...state, sessions };
}

/** Finds a session by id or name. A name that has been reused means the latest session with that name. */
export function findSession(sessions: SessionOverview[], idOrName: string | undefined): SessionOverview | undefined {
  return idOrName === undefined ? undefined : sessions.findLast(({ id, name }) => id === idOrName || name === idOrName);
}

function list(all: boolean, outdated: AbortSignal): Promise<SessionsReply> {
  const signal = AbortSignal.any([outdated, AbortSignal.timeout(PATIENCE_MS)]);
  return fetchJson(PAGE_ROUTES.sessions, { body: { all }, signal });
}
