import { h, type JSX } from "preact";
import { useLayoutEffect, useRef } from "preact/hooks";
import type { ApprovalsReply, ConversationSummary } from "../../protocol/chat.ts";
import { fetchJson, request } from "../api.ts";
import { ConfirmButton, Empty, Failure, Icon } from "../elements.tsx";
import { useAction, useLoaded } from "../hooks.ts";
import { linkTo } from "../route.ts";
import { Composer } from "./composer.tsx";
import { TranscriptEntry } from "./entry.tsx";
import { type ChatItem, itemsOf, type StoredMessage } from "./transcript.ts";
import { forgetTurn, sendMessage, useTurn } from "./turns.ts";

/** How near the end a person must be for the view to follow what is added. */
const FOLLOW_WITHIN_PX = 80;
/** A call that another client started is looked at again this often, until it has its result. */
const OPEN_CALL_EVERY_MS = 1000;

interface Props {
  name: string;
  summary: ConversationSummary | undefined;
  onChange(): void;
}

export function ConversationView({ name, summary, onChange }: Props): JSX.Element {
  const action = useAction();
  const turn = useTurn(name);
  const isWorking = turn?.items !== undefined;
  const shown = useRef<ChatItem[]>([]);
  const hasOpenCall = shown.current.some((item) => item.kind === "call" && /running|asking/.test(item.state));
  const stored = useLoaded(
    async (signal) => (isWorking ? undefined : loadItems(name, signal)),
    [isWorking, summary?.updated_at],
    hasOpenCall && !isWorking ? OPEN_CALL_EVERY_MS : undefined,
  );
  // Between a turn's end and the arrival of its history, what was shown stays.
  const items = turn?.items ?? stored.value ?? shown.current;
  shown.current = items;

  const log = useRef<HTMLDivElement>(null);
  const isFollowing = useRef(true);
  useLayoutEffect(() => {
    if (isFollowing.current) log.current?.scrollTo({ top: log.current.scrollHeight });
  });
  const onScroll = ({ currentTarget: box }: { currentTarget: HTMLElement }): void => {
    isFollowing.current = box.scrollHeight - box.scrollTop - box.clientHeight < FOLLOW_WITHIN_PX;
  };

  const refresh = (): void => {
    stored.reload();
    onChange();
  };
  const send = (message: string, approval: boolean): void => {
    isFollowing.current = true;
    // At phone width, the list would otherwise take its place as soon as it has an entry.
    location.assign(linkTo("chat", name));
    void sendMessage({ message, approval, conversation: name }, items).then(refresh);
  };
  const empty = (path: string, method: "POST" | "DELETE"): void => {
    forgetTurn(name);
    action.run(() => request(`${path}?${new URLSearchParams({ conversation: name })}`, { method }).then(refresh));
  };

  return (
    <div class="conversation">
      <div class="view-head">
        <a class="button quiet back" href={linkTo("chat")} aria-label="Back to the conversations">
          <Icon name="back" />
        </a>
        <div class="heading">
          <h1 class="clip">{summary?.title || "New conversation"}</h1>
          <small class="clip muted">{name}</small>
        </div>
        <div class="actions">
          <ConfirmButton
            label="Clear"
            question="Clear this conversation?"
            consequence="The agent forgets its messages. Its terminals go on."
            disabled={items.length === 0}
            onConfirm={() => empty("/clear", "POST")}
          />
          <ConfirmButton
            label="Delete"
            question="Delete this conversation?"
            consequence="Its messages, its terminals and its container are removed."
            disabled={!summary}
            onConfirm={() => empty("/v1/chat/conversations", "DELETE")}
          />
        </div>
      </div>
      <div class="log" role="log" aria-label="Messages" ref={log} onScroll={onScroll}>
        {stored.value && items.length === 0 && (
          <Empty icon="chat" title="Give the agent a task">
            <p>It runs commands and drives terminals, and you see each one as it happens.</p>
          </Empty>
        )}
        {items.map((item, key) => h(TranscriptEntry, { key, item }))}
        {isWorking && !items.some((item) => item.kind === "call" && item.state === "asking") && (
          <p class="muted working">Working…</p>
        )}
        {turn?.note && <p class="muted">{turn.note}</p>}
        <Failure error={action.error ?? turn?.error ?? stored.error} />
      </div>
      <Composer onSend={send} onStop={isWorking ? () => turn.cancel.abort() : undefined} />
    </div>
  );
}

/** The stored conversation, in which a call that another client started can be approved too. */
async function loadItems(conversation: string, signal: AbortSignal): Promise<ChatItem[]> {
  const options = { method: "GET", signal } as const;
  const [{ history }, { approvals }] = await Promise.all([
    fetchJson<{ history: StoredMessage[] }>(`/history?${new URLSearchParams({ conversation })}`, options),
    fetchJson<ApprovalsReply>("/v1/chat/approvals", options),
  ]);
  return itemsOf(history).map((item) => {
    if (item.kind !== "call" || item.state !== "running") return item;
    const pending = approvals.find((call) => call.conversation === conversation && call.tool_call_id === item.id);
    return pending ? { ...item, id: pending.id, display: pending.display, state: "asking" } : item;
  });
}
