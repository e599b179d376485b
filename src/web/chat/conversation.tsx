import { h, type JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import type { ConversationSummary } from "../../protocol/chat.ts";
import { CHAT_PAGE_ROUTES, type ChatItem, type TranscriptReply } from "../../protocol/chat-page.ts";
import { TagentError } from "../../protocol/errors.ts";
import { fetchJson, request } from "../api.ts";
import { Empty, Failure } from "../elements.tsx";
import { type Loaded, useAction, useLoaded } from "../hooks.ts";
import { linkTo } from "../route.ts";
import { CallEntry } from "./call.tsx";
import { Composer } from "./composer.tsx";
import { ConversationHead } from "./conversation-head.tsx";
import { sendDraft } from "./drafts.ts";
import { Ending } from "./ending.tsx";
import { useFollowing } from "./following.ts";
import { Markdown } from "./markdown.tsx";

const TRANSCRIPT_EVERY_MS = { working: 200, idle: 1000 };
const APPROVAL_KEY = "tagent.approval.v1";

interface Props {
  name: string;
  summary: ConversationSummary | undefined;
  onChange(): void;
}

export function ConversationView({ name, summary, onChange }: Props): JSX.Element {
  const { value: transcript, error, reload } = useTranscript(name);
  const { items = [], working = false, live, missing, model } = transcript ?? {};
  const action = useAction();
  const log = useFollowing<HTMLDivElement>(transcript);
  const [approval, setApproval] = useState(localStorage.getItem(APPROVAL_KEY) !== "false");

  const field = useRef<HTMLTextAreaElement>(null);
  // Not on a phone, where the focus would bring up the keyboard.
  const focusField = (): void => void (matchMedia("(pointer: coarse)").matches || field.current?.focus());
  useLayoutEffect(focusField, []);

  /** The button that was pressed may go away, so the focus returns to the message field. */
  const act = (work: () => Promise<unknown>): void => {
    focusField();
    action.run(() => work().finally(reload).finally(onChange));
  };
  const send = (message?: string): Promise<unknown> => {
    log.follow();
    return request(CHAT_PAGE_ROUTES.send, { body: { conversation: name, message, approval } });
  };
  const stop = (): void => act(() => request(CHAT_PAGE_ROUTES.stop, { body: { conversation: name } }));
  const onResume = working || missing || action.isBusy ? undefined : () => act(send);

  // Later calls are only counted, or they would push the current one out of sight.
  const [current, ...queued] = items.filter((item) => item.kind === "call" && !item.result);
  const latestCalls = new Map(
    items.flatMap((item) => (item.kind === "call" && item.result ? [[item.result.session, item]] : [])),
  );
  const entryOf = (item: ChatItem, key: number): JSX.Element => {
    if (item.kind === "user") return h("p", { key, class: "said whole" }, item.text);
    if (item.kind === "assistant") return h(Markdown, { key, text: item.text || "*The model gave an empty answer.*" });
    if (item.kind !== "call")
      return h(Ending, { key, ending: item, onResume: item === items.at(-1) ? onResume : undefined });
    const isOutdated = latestCalls.get(item.result?.session) !== item;
    return h(CallEntry, { key, call: item, live: item === current ? live : undefined, isOutdated, act });
  };

  return (
    <div class="conversation">
      <ConversationHead
        name={name}
        summary={summary}
        model={missing ? undefined : model}
        isEmpty={items.length === 0}
        act={act}
      />
      <div class="log" role="log" aria-label="Messages" ref={log.ref} onScroll={log.onScroll}>
        {transcript && items.length === 0 && !missing && (
          <Empty icon="chat" title="Give the agent a task">
            <p>It runs commands and drives terminals, and you see each one as it happens.</p>
          </Empty>
        )}
        {items.slice(0, items.length - queued.length).map(entryOf)}
        {queued.length > 0 && (
          <p class="muted queued">
            {queued.length === 1 ? "1 more call follows." : `${queued.length} more calls follow.`}
          </p>
        )}
        {working && !current && <p class="muted working">Thinking…</p>}
      </div>
      <div class="notices">
        <Failure error={missing && new TagentError("model_not_configured", "No model is set up", missing)} />
        <Failure error={action.error ?? ownError(error)} />
      </div>
      <Composer
        conversation={name}
        field={field}
        canSend={!working && !missing}
        approval={approval}
        onApproval={(asks) => {
          localStorage.setItem(APPROVAL_KEY, String(asks));
          setApproval(asks);
        }}
        // Put the conversation in the address. At phone width, the list would otherwise replace it once there is an
        // entry.
        onInput={() => location.hash === linkTo("chat", name) || location.replace(linkTo("chat", name))}
        onSend={() => act(() => sendDraft(name, send))}
        onStop={working ? stop : undefined}
      />
    </div>
  );
}

function useTranscript(conversation: string): Loaded<TranscriptReply> {
  const last = useRef<TranscriptReply | undefined>(undefined);
  const [isWorking, setWorking] = useState(false);
  const load = async (signal: AbortSignal): Promise<TranscriptReply> => {
    const { revision, items } = last.current ?? {};
    const body = { conversation, revision };
    const reply = await fetchJson<TranscriptReply>(CHAT_PAGE_ROUTES.transcript, { body, signal });
    last.current = { items, ...reply };
    return last.current;
  };
  const loaded = useLoaded(load, [], TRANSCRIPT_EVERY_MS[isWorking ? "working" : "idle"]);
  useLayoutEffect(() => setWorking(loaded.value?.working ?? false), [loaded.value]);
  return loaded;
}

/** Drops the error that the server does not answer, which is already shown above the whole page. */
function ownError(error: unknown): unknown {
  return error instanceof TagentError && error.code === "server_unavailable" ? undefined : error;
}
