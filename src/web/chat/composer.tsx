import type { JSX, RefObject } from "preact";
import { setDraft, useDrafts } from "./drafts.ts";

interface Props {
  conversation: string;
  field: RefObject<HTMLTextAreaElement | null>;
  canSend: boolean;
  approval: boolean;
  onApproval(approval: boolean): void;
  onInput(): void;
  onSend(): void;
  /** Set while the agent works. */
  onStop: (() => void) | undefined;
}

export function Composer(props: Props): JSX.Element {
  const { conversation, field, canSend, approval, onStop } = props;
  const text = useDrafts().get(conversation) ?? "";
  const submit = (event: Event): void => {
    event.preventDefault();
    if (canSend) props.onSend();
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) submit(event);
  };
  return (
    <form class="composer card" onSubmit={submit}>
      <textarea
        ref={field}
        aria-label="Message"
        placeholder="What should the agent do?"
        enterkeyhint="send"
        rows={2}
        value={text}
        onInput={({ currentTarget }) => {
          setDraft(conversation, currentTarget.value);
          props.onInput();
        }}
        onKeyDown={onKeyDown}
      />
      <div class="row">
        <label class="muted">
          <input
            type="checkbox"
            checked={approval}
            disabled={onStop !== undefined}
            onChange={() => props.onApproval(!approval)}
          />
          Ask before each command
        </label>
        {/* Stop never takes Send's place, where the second half of a double click would find it. */}
        <div class="actions">
          {onStop && (
            <button type="button" onClick={onStop}>
              Stop
            </button>
          )}
          <button type="submit" class="primary" disabled={!canSend || text.trim() === ""}>
            Send
          </button>
        </div>
      </div>
    </form>
  );
}
