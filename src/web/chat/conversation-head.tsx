import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { ConversationSummary, TitleRequest } from "../../protocol/chat.ts";
import { CHAT_PAGE_ROUTES } from "../../protocol/chat-page.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { request } from "../api.ts";
import { ConfirmButton, Dialog, Icon } from "../elements.tsx";
import { linkTo } from "../route.ts";
import { setDraft } from "./drafts.ts";

interface Props {
  name: string;
  summary: ConversationSummary | undefined;
  model: string | undefined;
  isEmpty: boolean;
  act(work: () => Promise<unknown>): void;
}

export function ConversationHead({ name: conversation, summary, model, isEmpty, act }: Props): JSX.Element {
  const [isRenaming, setRenaming] = useState(false);
  const rename = (title: string): void => {
    setRenaming(false);
    act(() => request("/v1/chat/title", { body: { conversation, title } satisfies TitleRequest }));
  };
  const clear = async (): Promise<void> => {
    await request(CHAT_PAGE_ROUTES.stop, { body: { conversation } });
    await request("/clear", { body: { conversation } });
  };
  const remove = async (): Promise<void> => {
    await request(`/v1/chat/conversations?${new URLSearchParams({ conversation })}`, { method: "DELETE" });
    setDraft(conversation, "");
    location.replace(linkTo("chat"));
  };
  return (
    <div class="view-head">
      <a class="button quiet back" href={linkTo("chat")} aria-label="Back to the conversations">
        <Icon name="back" />
      </a>
      <div class="heading">
        <h1 class="clip">{summary?.title || "New conversation"}</h1>
        <small class="clip muted">{[conversation, model].filter(Boolean).join(" · ")}</small>
      </div>
      <div class="actions">
        <button type="button" onClick={() => setRenaming(true)}>
          Rename
        </button>
        <ConfirmButton
          label="Clear"
          question="Clear this conversation?"
          consequence="The agent stops, and forgets its messages. Its terminals stay."
          disabled={isEmpty}
          onConfirm={() => act(clear)}
        />
        <ConfirmButton
          label="Delete"
          question="Delete this conversation?"
          consequence="Its messages, its terminals and its container are removed."
          disabled={!summary}
          onConfirm={() => act(remove)}
        />
      </div>
      {isRenaming && <TitleDialog title={summary?.title ?? ""} onSave={rename} onClose={() => setRenaming(false)} />}
    </div>
  );
}

function TitleDialog(props: { title: string; onSave(title: string): void; onClose(): void }): JSX.Element {
  const [title, setTitle] = useState(props.title);
  const submit = (event: Event): void => {
    event.preventDefault();
    props.onSave(title);
  };
  return (
    <Dialog title="Rename this conversation" onClose={props.onClose}>
      <form onSubmit={submit}>
        <label>
          Title
          <input
            value={title}
            maxLength={LIMITS.conversationTitleLength}
            placeholder="The start of the first message"
            onFocus={({ currentTarget }) => currentTarget.select()}
            onInput={({ currentTarget }) => setTitle(currentTarget.value)}
          />
        </label>
        <div class="actions">
          <button type="button" onClick={props.onClose}>
            Cancel
          </button>
          <button type="submit" class="primary">
            Save
          </button>
        </div>
      </form>
    </Dialog>
  );
}
