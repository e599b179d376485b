import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { SessionOverview } from "../../protocol/page.ts";
import { Empty, Icon } from "../elements.tsx";
import { linkTo } from "../route.ts";
import { SessionView } from "./session-view.tsx";
import { StartDialog } from "./start-dialog.tsx";
import { placeOf, StateBadge, titleOf } from "./state.tsx";

interface Props {
  sessions: SessionOverview[];
  /** The id or name of the one that is open. */
  id: string | undefined;
  onChange(): void;
}

export function SessionsPage({ sessions, id, onChange }: Props): JSX.Element {
  const [isStarting, setStarting] = useState(false);
  const [started, setStarted] = useState<string>();
  const open = id === undefined ? undefined : sessions.find((session) => session.id === id || session.name === id);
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
        <ul class="list">
          {sessions.map((session) => (
            <Row key={session.id} session={session} isOpen={session === open} />
          ))}
        </ul>
      </aside>
      <main>
        {open ? <SessionView key={open.id} session={open} onChange={onChange} /> : <Nothing {...{ id, sessions }} />}
      </main>
      {isStarting && <StartDialog onClose={() => setStarting(false)} onStarted={onStarted} />}
    </div>
  );
}

function Row({ session, isOpen }: { session: SessionOverview; isOpen: boolean }): JSX.Element {
  return (
    <li>
      <a href={linkTo("sessions", session.id)} class={session.state} aria-current={isOpen ? "page" : undefined}>
        <span class="row">
          <strong class="clip">{titleOf(session)}</strong>
          <StateBadge session={session} />
        </span>
        {session.active_command && <code class="clip">{session.active_command}</code>}
        {session.prompt && <code class="clip prompt">{session.prompt}</code>}
        <small class="clip muted">
          {placeOf(session)}
          {session.controlled && " · a person has control"}
        </small>
      </a>
    </li>
  );
}

function Nothing({ id, sessions }: Omit<Props, "onChange">): JSX.Element {
  if (id !== undefined) {
    return (
      <Empty icon="terminal" title="This session is gone">
        <p>
          If it was stopped recently, <code>tagent pty history {id}</code> still lists its commands.
        </p>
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
