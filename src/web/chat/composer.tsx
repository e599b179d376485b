import type { JSX } from "preact";
import { useState } from "preact/hooks";

const APPROVAL_KEY = "tagent.approval.v1";

interface Props {
  onSend(message: string, approval: boolean): void;
  /** Given while the agent works. */
  onStop: (() => void) | undefined;
}

export function Composer({ onSend, onStop }: Props): JSX.Element {
  const [text, setText] = useState("");
  const [approval, setApproval] = useState(localStorage.getItem(APPROVAL_KEY) !== "false");
  const submit = (event: Event): void => {
    event.preventDefault();
    if (onStop || text.trim() === "") return;
    onSend(text, approval);
    setText("");
  };
  const onKeyDown = (event: KeyboardEvent): void => {
    if (event.key === "Enter" && !event.shiftKey && !event.isComposing) submit(event);
  };
  const toggleApproval = (): void => {
    localStorage.setItem(APPROVAL_KEY, String(!approval));
    setApproval(!approval);
  };
  return (
    <form class="composer card" onSubmit={submit}>
      <textarea
        aria-label="Message"
        placeholder="What should the agent do?"
        rows={2}
        value={text}
        onInput={({ currentTarget }) => setText(currentTarget.value)}
        onKeyDown={onKeyDown}
      />
      <div class="row">
        <label class="muted">
          <input type="checkbox" checked={approval} disabled={onStop !== undefined} onChange={toggleApproval} />
          Ask before each command
        </label>
        {onStop ? (
          <button key="stop" type="button" onClick={onStop}>
            Stop
          </button>
        ) : (
          <button key="send" type="submit" class="primary" disabled={text.trim() === ""}>
            Send
          </button>
        )}
      </div>
    </form>
  );
}
