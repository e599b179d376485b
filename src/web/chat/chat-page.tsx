import type { JSX } from "preact";
import { useEffect } from "preact/hooks";
import type { ConversationsReply, PendingCall } from "../../protocol/chat.ts";
import { fetchJson } from "../api.ts";
import { Icon } from "../elements.tsx";
import { useLoaded } from "../hooks.ts";
import { linkTo } from "../route.ts";
import { ConversationView } from "./conversation.tsx";
import { useDrafts } from "./drafts.ts";

const LIST_EVERY_MS = 2000;
const LAST_OPEN_KEY = "tagent.conversation.v1";

export function ChatPage({ name, approvals }: { name: string | undefined; approvals: PendingCall[] }): JSX.Element {
  const { value, reload } = useLoaded(
    (signal) => fetchJson<ConversationsReply>("/v1/chat/conversations", { method: "GET", signal }),
    [],
    LIST_EVERY_MS,
  );
  const open = name ?? sessionStorage.getItem(LAST_OPEN_KEY) ?? "default";
  useEffect(() => sessionStorage.setItem(LAST_OPEN_KEY, open), [open]);
  const conversations = value?.conversations ?? [];
  const hasDrafts = useDrafts().size > 0;
  const isEmpty = value !== undefined && conversations.length === 0 && !hasDrafts;
  return (
    <div class={`panes ${name !== undefined || isEmpty ? "has-item" : ""}`}>
      <aside aria-label="Conversations">
        <div class="list-head">
          <h2>Conversations</h2>
          <button type="button" onClick={beginConversation}>
            <Icon name="plus" /> New chat
          </button>
        </div>
        {value && <ConversationList {...value} open={open} approvals={approvals} />}
      </aside>
      <main>
        <ConversationView
          key={open}
          name={open}
          summary={conversations.find((conversation) => conversation.name === open)}
          onChange={reload}
        />
      </main>
    </div>
  );
}

function beginConversation(): void {
  location.assign(linkTo("chat", `chat-${Date.now().toString(36)}`));
}

function ConversationList(props: ConversationsReply & { open: string; approvals: PendingCall[] }): JSX.Element {
  const { conversations, open, approvals } = props;
  const drafts = useDrafts();
  // List drafts too. A conversation that is only a draft is not on the server, and could not be found otherwise.
  const unsent = [...drafts].filter(([name]) => !conversations.some((stored) => stored.name === name));
  const rows = [
    ...unsent.map(([name, text]) => ({ name, title: text.slice(0, 200), when: "Not sent yet" })),
    ...conversations.map(({ name, title, updated_at }) => ({
      name,
      title,
      when: new Date(updated_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" }),
    })),
  ];
  return (
    <ul class="list">
      {rows.map(({ name, title, when }) => {
        const isAsking = approvals.some(({ conversation }) => conversation === name);
        return (
          <li key={name}>
            <a
              class={isAsking ? "input" : ""}
              href={linkTo("chat", name)}
              aria-current={name === open ? "page" : undefined}
            >
              <strong class="clip">{title.trim() || "Empty conversation"}</strong>
              <span class="row">
                <small class="clip muted">{when}</small>
                {isAsking && <span class="badge input">Needs approval</span>}
                {!isAsking && drafts.has(name) && <span class="badge">Draft</span>}
              </span>
            </a>
          </li>
        );
      })}
    </ul>
  );
}
