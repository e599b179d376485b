import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import { TagentError } from "../protocol/errors.ts";
import { PAGE_ROUTES, type SessionOverview } from "../protocol/page.ts";
import { fetchJson, hasSignedIn, signIn, signOut } from "./api.ts";
import { ChatPage } from "./chat/chat-page.tsx";
import { Failure, Icon } from "./elements.tsx";
import { useLoaded } from "./hooks.ts";
import { type Address, linkTo, useAddress } from "./route.ts";
import { SessionsPage } from "./sessions/sessions-page.tsx";
import { SignIn } from "./sign-in.tsx";
import { ThemeButton } from "./theme.tsx";

const LIST_EVERY_MS = 750;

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
  const { value, error, reload } = useLoaded(
    (signal) => fetchJson<{ sessions: SessionOverview[] }>(PAGE_ROUTES.sessions, { signal }),
    [],
    LIST_EVERY_MS,
  );
  const isRefused = error instanceof TagentError && error.code === "unauthorized";
  const waiting = value?.sessions.filter(({ state }) => state === "input").length ?? 0;
  useEffect(() => {
    document.title = waiting > 0 && !isRefused ? `(${waiting}) tagent` : "tagent";
    if (isRefused) onRefused();
  }, [waiting, isRefused]);

  if (isRefused || (!value && !error)) return null;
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
          </a>
        </nav>
        <ThemeButton />
        {hasSignedIn() && (
          <button type="button" class="quiet" aria-label="Sign out" title="Sign out" onClick={leave}>
            <Icon name="leave" />
          </button>
        )}
      </header>
      <Failure error={error} />
      {route.view === "chat" ? (
        <ChatPage name={route.item} />
      ) : (
        value && <SessionsPage sessions={value.sessions} id={route.item} onChange={reload} />
      )}
    </>
  );
}
