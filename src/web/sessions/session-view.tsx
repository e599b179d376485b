import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import type { SessionOverview } from "../../protocol/page.ts";
import { call } from "../api.ts";
import { ConfirmButton, Failure, Icon } from "../elements.tsx";
import { useAction } from "../hooks.ts";
import { linkTo } from "../route.ts";
import { LiveTerminal } from "../terminal/live-terminal.tsx";
import { CommandList } from "./command-list.tsx";
import { saveCapture } from "./downloads.ts";
import { placeOf, StateBadge, statusOf, titleOf } from "./state.tsx";

const RECOVERY_NOTES = {
  fresh_shell: "This is a fresh shell: its box was restored, the server was restarted, or its link was lost.",
  pending: "This session gets a fresh shell at its next use, once its container answers.",
  lost: "This session ended with its server. Its commands and its recording are still here.",
};
const STOPPED_NOTE = "This session has been stopped. Its commands and its recording are still here.";

export function SessionView({ session, onChange }: { session: SessionOverview; onChange(): void }): JSX.Element {
  const action = useAction();
  const { id, recovery, lost_reason: lostReason } = session;
  const isStopped = session.state === "stopped";
  const hasScreen =
    !isStopped && ((lostReason !== undefined && session.pid !== 0) || (recovery !== "lost" && recovery !== "pending"));
  // If a session stops while its screen is showing, the screen stays, although the server no longer has it.
  const screenKey = useRef<string | undefined>(undefined);
  if (!isStopped) screenKey.current = hasScreen ? `${session.pid} ${recovery}` : undefined;
  const note = isStopped ? STOPPED_NOTE : recovery && (lostReason ?? RECOVERY_NOTES[recovery]);
  const title = titleOf(session);
  const cwd = session.live_cwd ?? session.cwd;
  // Move the focus to the heading, or the keyboard would have to tab through every later row of the list.
  const heading = useRef<HTMLHeadingElement>(null);
  useEffect(() => heading.current?.focus(), []);
  const stop = async (): Promise<void> => {
    await call("pty/stop", { id });
    heading.current?.focus();
    onChange();
  };
  return (
    <div class="session">
      <button
        type="button"
        class="to-list"
        onClick={() => document.querySelector<HTMLElement>(".list [aria-current]")?.focus()}
      >
        Back to the list
      </button>
      <div class="stage">
        <div class="view-head">
          <a class="button quiet back" href={linkTo("sessions")} aria-label="Back to the sessions">
            <Icon name="back" />
          </a>
          <div class="heading">
            <div class="row">
              <h1 class="clip" tabIndex={-1} ref={heading}>
                {title}
              </h1>
              <StateBadge session={session} />
            </div>
            <small class="clip muted" title={cwd}>
              {placeOf(session)} · in {cwd.split("/").at(-1) || "/"} · {session.cols}×{session.rows} · {id}
            </small>
          </div>
          <div class="actions">
            <button
              type="button"
              disabled={action.isBusy || !hasScreen}
              onClick={() => action.run(() => saveCapture("screenshot", id, `${title}.png`))}
            >
              <Icon name="download" /> Screenshot
            </button>
            <button
              type="button"
              disabled={action.isBusy}
              onClick={() => action.run(() => saveCapture("record", id, `${title}.cast`))}
            >
              <Icon name="download" /> Recording
            </button>
            <ConfirmButton
              label="Stop"
              disabled={isStopped || action.isBusy}
              question={`Stop ${title}?`}
              consequence="This ends all its processes. Its container goes too, unless another session uses it."
              onConfirm={() => action.run(stop)}
            />
          </div>
        </div>
        <Failure error={action.error} />
        {note && <p class="card note muted">{note}</p>}
        {screenKey.current && (
          <LiveTerminal key={screenKey.current} id={id} needsInput={statusOf(session).kind === "input"} />
        )}
      </div>
      <CommandList session={session} />
    </div>
  );
}
