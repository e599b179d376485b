import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { SessionOverview } from "../../protocol/page.ts";
import { linkTo } from "../route.ts";
import { placeOf, StateBadge, statusOf, titleOf } from "./state.tsx";

const STOPPED_AT_ONCE = { first: 5, more: 50 };
const FILTERS = [
  { kind: "input", label: "Needs input" },
  { kind: "failed", label: "Failed" },
] as const;

interface Props {
  sessions: SessionOverview[];
  open: SessionOverview | undefined;
}

/** The sessions keep their order, so that no row moves under the pointer. Filters find those that want attention. */
export function SessionList({ sessions, open }: Props): JSX.Element {
  const [chosen, setChosen] = useState<string>();
  const [stoppedCount, setStoppedCount] = useState(STOPPED_AT_ONCE.first);
  const live = sessions.filter(({ state }) => state !== "stopped");
  const stopped = sessions
    .filter(({ state }) => state === "stopped")
    .sort((one, other) => other.last_activity - one.last_activity);
  const filters = FILTERS.map((filter) => ({
    ...filter,
    matches: live.filter((session) => statusOf(session).kind === filter.kind),
  }));
  const filter = filters.find(({ kind }) => kind === chosen);
  return (
    <>
      {live.length > 1 || filter ? (
        <div class="filters">
          <button type="button" aria-pressed={!filter} onClick={() => setChosen(undefined)}>
            All {live.length}
          </button>
          {filters.map(({ kind, label, matches }) => (
            <button
              key={kind}
              type="button"
              class={matches.length > 0 ? kind : undefined}
              aria-pressed={kind === chosen}
              onClick={() => setChosen(kind)}
            >
              {label} {matches.length}
            </button>
          ))}
        </div>
      ) : null}
      {filter?.matches.length === 0 && <p class="list-note muted">None at the moment.</p>}
      <Rows sessions={filter?.matches ?? live} open={open} />
      {stopped.length > 0 && !filter && (
        <>
          <h3 class="list-note muted">Stopped</h3>
          <Rows sessions={stopped.filter((session, index) => index < stoppedCount || session === open)} open={open} />
          {stopped.length > stoppedCount && (
            <button
              type="button"
              class="list-note"
              onClick={() => setStoppedCount(stoppedCount + STOPPED_AT_ONCE.more)}
            >
              Show earlier sessions
            </button>
          )}
        </>
      )}
    </>
  );
}

function Rows({ sessions, open }: Props): JSX.Element {
  return (
    <ul class="list">
      {sessions.map((session) => (
        <Row key={session.id} session={session} isOpen={session === open} />
      ))}
    </ul>
  );
}

function Row({ session, isOpen }: { session: SessionOverview; isOpen: boolean }): JSX.Element {
  const { kind } = statusOf(session);
  const isStopped = session.state === "stopped";
  const command = kind === "failed" ? session.last_command : !isStopped && session.active_command;
  return (
    <li>
      <a href={linkTo("sessions", session.id)} class={kind} aria-current={isOpen ? "page" : undefined}>
        <span class="row">
          <strong class="clip">{titleOf(session)}</strong>
          <StateBadge session={session} />
        </span>
        {command && <code class="clip">{command}</code>}
        {kind === "input" && !session.fullscreen && session.prompt && <code class="clip prompt">{session.prompt}</code>}
        <small class="clip muted">
          {isStopped ? `${formatTime(session.last_activity)} · ` : session.controlled && "A person has control · "}
          {placeOf(session)}
        </small>
      </a>
    </li>
  );
}

function formatTime(time: number): string {
  return new Date(time).toLocaleString(undefined, {
    month: "short",
    day: "numeric",
    hour: "numeric",
    minute: "2-digit",
  });
}
