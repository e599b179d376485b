import type { JSX } from "preact";
import type { SessionOverview } from "../../protocol/page.ts";
import { whereIs } from "../../protocol/step-text.ts";
import { runsConfined } from "../../runtime/kinds.ts";

/** 128 + SIGINT and SIGTSTP: someone meant the command to stop, so it has not failed. */
const INTERRUPTED = [130, 148];

/** A session's badge. `kind` is also the CSS class that colours it. */
export interface Status {
  kind: "input" | "failed" | "running" | "idle";
  label: string;
}

export function statusOf(session: SessionOverview): Status {
  const { state, recovery, exit_code: code, last_exit_code: lastCode } = session;
  switch (state) {
    case "unknown":
      return { kind: "idle", label: "Unknown" };
    case "stopped":
      return { kind: "idle", label: "Stopped" };
    case "lost":
      return recovery === "pending" ? { kind: "idle", label: "Restoring" } : { kind: "failed", label: "Lost" };
    case "exited":
      return { kind: code ? "failed" : "idle", label: `Exited ${code ?? ""}`.trim() };
    case "running":
      return { kind: "running", label: session.fullscreen ? "Full screen" : "Running" };
    case "input":
      if (session.asks) return { kind: "input", label: "Needs input" };
      return { kind: "running", label: session.fullscreen ? "Full screen" : "At a prompt" };
    case "idle":
      if (!lastCode) return { kind: "idle", label: "Idle" };
      return INTERRUPTED.includes(lastCode)
        ? { kind: "idle", label: "Interrupted" }
        : { kind: "failed", label: `Failed: exit ${lastCode}` };
  }
}

export function StateBadge({ session }: { session: SessionOverview }): JSX.Element {
  const { kind, label } = statusOf(session);
  return <span class={`badge ${kind}`}>{label}</span>;
}

export function titleOf({ name, id }: SessionOverview): string {
  return name ?? id;
}

/** The program and where it runs. */
export function placeOf(session: SessionOverview): string {
  const { ssh, foreign_container: foreign } = session;
  const place = ssh ? `ssh ${ssh}` : foreign ? `container ${foreign}` : runsConfined(session) ? "container" : "local";
  const entered = session.entered && `now on ${whereIs(session.entered)}`;
  return [entered, session.shell.split("/").at(-1), place, session.image].filter(Boolean).join(" · ");
}
