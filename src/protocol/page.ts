import type { SessionInfo } from "./replies.ts";

/** The routes that exist for the web page. Each takes a POST. */
export const PAGE_ROUTES = {
  link: "/v1/ui/link",
  signIn: "/v1/ui/sign-in",
  signOut: "/v1/ui/sign-out",
  sessions: "/v1/ui/sessions",
} as const;

/** A one-time link is the page's address, this fragment and a code. Browsers send no fragment, so no log holds it. */
export const LINK_FRAGMENT = "#/sign-in/";

/** The header for the page's proof of sign-in. A WebSocket offers the protocol `<header>.<proof>` instead. */
export const PROOF_HEADER = "tagent-proof";

export interface SessionOverview extends Omit<SessionInfo, "state"> {
  /** The page sets `unknown` while the server does not answer. */
  state: SessionInfo["state"] | "unknown";
  /** In the state `input`: whether the program asks a question, unlike an editor or a REPL that just stands open. */
  asks: boolean;
  last_command?: string;
  /** Changes whenever the session's history does. */
  history_version: string;
}

export interface SessionsReply {
  sessions: SessionOverview[];
  /** Changes with each restart. Missing where several replicas have answered. */
  server?: { started_at: number; build: string };
}
