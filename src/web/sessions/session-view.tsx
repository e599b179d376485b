import type { JSX } from "preact";
import type { SessionOverview } from "../../protocol/page.ts";
import { call } from "../api.ts";
import { ConfirmButton, Failure, Icon } from "../elements.tsx";
import { useAction } from "../hooks.ts";
import { linkTo } from "../route.ts";
import { LiveTerminal } from "../terminal/live-terminal.tsx";
import { CommandList } from "./command-list.tsx";
import { saveCapture } from "./downloads.ts";
import { placeOf, StateBadge, titleOf } from "./state.tsx";

const RECOVERY_NOTES = {
  fresh_shell:
    "The server was restarted, or its link was lost. This is a fresh shell in the same container, whose files were kept.",
  pending: "This session gets a fresh shell at its next use, once its container answers.",
  lost: "This session ended with its server. Its commands and its recording are still here, and Stop forgets it.",
};

export function SessionView({ session, onChange }: { session: SessionOverview; onChange(): void }): JSX.Element {
  const action = useAction();
  const { id, recovery, lost_reason: lostReason } = session;
  const hasScreen = (lostReason !== undefined && session.pid !== 0) || (recovery !== "lost" && recovery !== "pending");
  const title = titleOf(session);
  const stop = async (): Promise<void> => {
    await call("pty/stop", { id });
    if (location.hash.startsWith(linkTo("sessions"))) location.assign(linkTo("sessions"));
    onChange();
  };
  return (
    <div class="session">
      <div class="view-head">
        <a class="button quiet back" href={linkTo("sessions")} aria-label="Back to the sessions">
          <Icon name="back" />
        </a>
        <div class="heading">
          <div class="row">
            <h1 class="clip">{title}</h1>
            <StateBadge session={session} />
          </div>
          <small class="clip muted">
            {placeOf(session)} · {session.cols}×{session.rows} · {id}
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
            question={`Stop ${title}?`}
            consequence="This ends all its processes. Its container goes too, unless another session uses it."
            onConfirm={() => action.run(stop)}
          />
        </div>
      </div>
      <Failure error={action.error} />
      {recovery && <p class="card note muted">{lostReason ?? RECOVERY_NOTES[recovery]}</p>}
      {hasScreen && <LiveTerminal key={`${session.pid} ${recovery}`} id={id} needsInput={session.state === "input"} />}
      <CommandList id={id} version={session.history_version} isLive={!session.exited} />
    </div>
  );
}
