import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { TagentError } from "../protocol/errors.ts";
import { hasSignedIn, signIn, signOut } from "./api.ts";
import { useApprovals } from "./chat/approvals.ts";
import { ChatPage } from "./chat/chat-page.tsx";
import { Icon } from "./elements.tsx";
import { type Address, linkTo, useAddress } from "./route.ts";
import { ServerNotice } from "./server-notice.tsx";
import { SessionsPage } from "./sessions/sessions-page.tsx";
import { statusOf } from "./sessions/state.tsx";
import { useSessions } from "./sessions/use-sessions.ts";
import { SignIn } from "./sign-in.tsx";
import { ThemeButton } from "./theme.tsx";

export function App(): JSX.Element | null {
  const route = useAddress();
  const [needsKey, setNeedsKey] = useState(false);
  const [linkError, setLinkError] = useState<unknown>();
  const isLink = route.view === "sign-in";
  useEffect(() => {
    if (!isLink) return;
    void signIn({ code: route.item ?? "" })
      .catch(setLinkError)
      .finally(() => {
        setNeedsKey(false);
        location.replace(linkTo("sessions"));
      });
  }, [isLink, route.item]);

  if (isLink) return null;
  if (!needsKey) return <Dashboard route={route} onRefused={() => setNeedsKey(true)} />;
  const enter = (): void => {
    setLinkError(undefined);
    setNeedsKey(false);
  };
  return <SignIn linkError={linkError} onDone={enter} />;
}

function Dashboard({ route, onRefused }: { route: Address; onRefused(): void }): JSX.Element | null {
  const { sessions, server, error, reload } = useSessions(route.view === "sessions" ? route.item : undefined);
  const isRefused = error instanceof TagentError && error.code === "unauthorized";
  const waiting = sessions?.filter((session) => statusOf(session).kind === "input").length ?? 0;
  const approvals = useApprovals();
  const needed = waiting + approvals.length;
  const news = isRefused ? "" : error ? "(offline) " : needed > 0 ? `(${needed}) ` : "";
  useEffect(() => {
    document.title = `${news}tagent`;
    if (isRefused) onRefused();
  }, [news, isRefused]);

  if (isRefused || (!sessions && !error)) return null;
  const leave = (): void => void signOut().then(onRefused, onRefused);
  return (
    <>
      <header class="top">
        <img src="assets/icon.svg" alt="" width="24" height="24" />
        <span class="brand">tagent</span>
        <nav aria-label="Views">
          <a href={linkTo("sessions")} aria-current={route.view === "sessions" ? "page" : undefined}>
            Sessions
            {waiting > 0 && (
              <span class="count" title="Waiting for input">
                {waiting}
              </span>
            )}
          </a>
          <a href={linkTo("chat")} aria-current={route.view === "chat" ? "page" : undefined}>
            Chat
            {approvals.length > 0 && (
              <span class="count" title="Waiting for approval">
                {approvals.length}
              </span>
            )}
          </a>
        </nav>
        <ThemeButton />
        {hasSignedIn() && (
          <button type="button" class="quiet" aria-label="Sign out" title="Sign out" onClick={leave}>
            <Icon name="leave" />
          </button>
        )}
      </header>
      <ServerNotice server={server} error={error} />
      {route.view === "chat" ? (
        <ChatPage name={route.item} approvals={approvals} />
      ) : (
        sessions && <SessionsPage sessions={sessions} id={route.item} onChange={reload} />
      )}
    </>
  );
}
