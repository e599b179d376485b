import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { ApprovalRequest } from "../../protocol/chat.ts";
import { request } from "../api.ts";
import { Failure } from "../elements.tsx";
import { useAction } from "../hooks.ts";
import { Markdown } from "./markdown.tsx";
import type { CallItem, ChatItem } from "./transcript.ts";

const LABELS = { running: "Running", asking: "Needs approval", passed: "Done", failed: "Failed" };
/** Controls, and characters that hide or reorder text: what a person approves must be what they see. */
const UNSEEN = /(?![\n\t])[\p{Cc}\p{Cf}]/gu;
const COLOUR_CODES = /\x1b\[[\d;?]*[A-Za-z]/g;

export function TranscriptEntry({ item }: { item: ChatItem }): JSX.Element {
  if (item.kind === "call") return <CallEntry call={item} />;
  return item.kind === "user" ? <p class="said whole">{item.text}</p> : <Markdown text={item.text} />;
}

function CallEntry({ call }: { call: CallItem }): JSX.Element {
  const action = useAction();
  const [answered, setAnswered] = useState<string>();
  const state = call.state === "asking" && answered === call.id ? "running" : call.state;
  const answer = (body: ApprovalRequest): void =>
    action.run(async () => {
      await request(`/v1/chat/approvals/${encodeURIComponent(call.id)}`, { body });
      setAnswered(call.id);
    });
  return (
    <div class={`card call ${state}`}>
      <div class="row">
        <small class="muted clip">{call.tool}</small>
        <span class={`badge ${state === "asking" ? "input" : state}`}>{LABELS[state]}</span>
      </div>
      <code class="whole">
        {call.display.replace(UNSEEN, (unseen) => `\\u{${unseen.codePointAt(0)?.toString(16)}}`)}
      </code>
      {call.output !== "" && <pre class="output">{call.output.replace(COLOUR_CODES, "")}</pre>}
      {state === "asking" && (
        <div class="actions">
          <button type="button" disabled={action.isBusy} onClick={() => answer({ approved: false })}>
            Deny
          </button>
          <button type="button" class="primary" disabled={action.isBusy} onClick={() => answer({ approved: true })}>
            Approve
          </button>
        </div>
      )}
      <Failure error={action.error} />
    </div>
  );
}
