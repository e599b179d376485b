import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { SessionOverview } from "../../protocol/page.ts";
import { Empty, Icon } from "../elements.tsx";
import { linkTo } from "../route.ts";
import { SessionList } from "./session-list.tsx";
import { SessionView } from "./session-view.tsx";
import { StartDialog } from "./start-dialog.tsx";
import { findSession } from "./use-sessions.ts";

interface Props {
  sessions: SessionOverview[];
  /** The id or name of the open session. */
  id: string | undefined;
  onChange(): void;
}

export function SessionsPage({ sessions, id, onChange }: Props): JSX.Element {
  const [isStarting, setStarting] = useState(false);
  const [started, setStarted] = useState<string>();
  const open = findSession(sessions, id);
  useEffect(() => {
    if (!sessions.some((session) => session.id === started)) return;
    location.assign(linkTo("sessions", started));
    setStarted(undefined);
  }, [sessions, started]);
  const onStarted = (newId: string): void => {
    setStarting(false);
    setStarted(newId);
    onChange();
  };
  return (
    <div class={`panes ${id !== undefined ? "has-item" : sessions.length === 0 ? "has-nothing" : ""}`}>
      <aside aria-label="Sessions">
        <div class="list-head">
          <h2>Sessions</h2>
          <button type="button" onClick={() => setStarting(true)}>
            <Icon name="plus" /> New session
          </button>
        </div>
        <SessionList sessions={sessions} open={open} />
      </aside>
      <main>
        {open ? <SessionView key={open.id} session={open} onChange={onChange} /> : <Nothing {...{ id, sessions }} />}
      </main>
      {isStarting && <StartDialog onClose={() => setStarting(false)} onStarted={onStarted} />}
    </div>
  );
}

function Nothing({ id, sessions }: Omit<Props, "onChange">): JSX.Element {
  if (id !== undefined) {
    return (
      <Empty icon="terminal" title="This session is gone">
        <p>This server has no session {id}. A stopped one is kept only for a time.</p>
        <a href={linkTo("sessions")}>Back to the sessions</a>
      </Empty>
    );
  }
  return sessions.length > 0 ? (
    <Empty icon="terminal" title="Choose a session">
      <p>Watching changes nothing for the agent. You can type once you take control.</p>
    </Empty>
  ) : (
    <Empty icon="terminal" title="No sessions yet">
      <p>
        A terminal appears here as soon as an agent starts one. Try <code>tagent pty start</code>, or New session.
      </p>
    </Empty>
  );
}
