import type { JSX } from "preact";
import type { ConversationsReply } from "../../protocol/chat.ts";
import { fetchJson } from "../api.ts";
import { Icon } from "../elements.tsx";
import { useLoaded } from "../hooks.ts";
import { linkTo } from "../route.ts";
import { ConversationView } from "./conversation.tsx";

const LIST_EVERY_MS = 2000;
const DEFAULT_CONVERSATION = "default";

export function ChatPage({ name }: { name: string | undefined }): JSX.Element {
  const { value, reload } = useLoaded(
    (signal) => fetchJson<ConversationsReply>("/v1/chat/conversations", { method: "GET", signal }),
    [],
    LIST_EVERY_MS,
  );
  const open = name ?? DEFAULT_CONVERSATION;
  const conversations = value?.conversations ?? [];
  const create = (): void => location.assign(linkTo("chat", `chat-${Date.now().toString(36)}`));
  return (
    <div class={`panes ${name !== undefined || (value && conversations.length === 0) ? "has-item" : ""}`}>
      <aside aria-label="Conversations">
        <div class="list-head">
          <h2>Conversations</h2>
          <button type="button" onClick={create}>
            <Icon name="plus" /> New chat
          </button>
        </div>
        <ul class="list">
          {conversations.map((conversation) => (
            <li key={conversation.name}>
              <a
                href={linkTo("chat", conversation.name)}
                aria-current={conversation.name === open ? "page" : undefined}
              >
                <strong class="clip">{conversation.title || "Empty conversation"}</strong>
                <small class="clip muted">
                  {conversation.name} ·{" "}
                  {new Date(conversation.updated_at).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}
                </small>
              </a>
            </li>
          ))}
        </ul>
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
