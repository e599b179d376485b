import type { JSX } from "preact";
import type { SessionOverview } from "../../protocol/page.ts";
import { whereIs } from "../../protocol/step-text.ts";
import { runsConfined } from "../../runtime/kinds.ts";

const LABELS = {
  idle: "Idle",
  running: "Running",
  input: "Needs input",
  exited: "Exited",
  stopped: "Stopped",
  lost: "Lost",
};

export function StateBadge({
  session: { state, exit_code: code, recovery },
}: {
  session: SessionOverview;
}): JSX.Element {
  if (recovery === "lost") return <span class="badge failed">Lost</span>;
  if (recovery === "pending") return <span class="badge">Restoring</span>;
  const hasCode = state === "exited" && code !== null;
  return (
    <span class={`badge ${hasCode && code !== 0 ? "failed" : state}`}>
      {LABELS[state]}
      {hasCode && ` ${code}`}
    </span>
  );
}

export function titleOf({ name, id }: SessionOverview): string {
  return name ?? id;
}

/** The program and where it runs. */
export function placeOf(session: SessionOverview): string {
  const place = session.ssh ? `ssh ${session.ssh}` : runsConfined(session) ? "container" : "local";
  const entered = session.entered && `now on ${whereIs(session.entered)}`;
  return [entered, session.shell.split("/").at(-1), place, session.image].filter(Boolean).join(" · ");
}
