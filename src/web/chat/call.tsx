import type { JSX } from "preact";
import { useEffect, useState } from "preact/hooks";
import type { ApprovalRequest } from "../../protocol/chat.ts";
import type { CallItem, CallState, LiveCall } from "../../protocol/chat-page.ts";
import { request } from "../api.ts";
import { linkTo } from "../route.ts";
import { CallArguments } from "./call-arguments.tsx";
import { useFollowing } from "./following.ts";

/** The buttons start disabled for this long, or they could take a click that was meant for the previous call. */
const READ_FIRST_MS = 600;

const TITLES = new Map(
  Object.entries({
    executeCommand: "Run",
    terminal_run: "Run in a terminal",
    terminal_send: "Type",
    terminal_press: "Press keys",
    terminal_click: "Click",
    terminal_wait: "Wait",
    terminal_screen: "Read the screen",
    terminal_output: "Read the output",
    terminal_start: "Start a session",
    terminal_signal: "Send a signal",
    terminal_stop: "Stop a session",
    terminal_list: "List the sessions",
  }),
);

type Badge = [label: string, tone?: "passed" | "failed" | "running" | "input"];

const BADGES: Record<CallState, Badge> = {
  done: ["Done", "passed"],
  failed: ["Failed", "failed"],
  running: ["Still running", "running"],
  input: ["Asks for input", "input"],
  denied: ["Denied"],
  refused: ["Refused by the policy", "failed"],
  stopped: ["Stopped"],
};
const OUTDATED_BADGES: Partial<Record<CallState, Badge>> = {
  running: ["Was still running"],
  input: ["Asked for input"],
};

interface Props {
  call: CallItem;
  /** Set while this call is the current one. */
  live: LiveCall | undefined;
  /** Whether a later call has a newer result from the same session. */
  isOutdated: boolean;
  act(work: () => Promise<unknown>): void;
}

export function CallEntry(props: Props): JSX.Element {
  const { call, live, act } = props;
  const { text = "", session } = call.result ?? live ?? {};
  const approval = live?.approval;
  const output = useFollowing<HTMLPreElement>(text);
  const [label, tone = ""] = badgeOf(props);
  return (
    <div class={`card call ${approval ? "asking" : ""}`}>
      <div class="row">
        <small class="muted clip" title={call.tool}>
          {TITLES.get(call.tool) ?? call.tool}
        </small>
        {session && <a href={linkTo("sessions", session)}>Open session</a>}
        <span class={`badge ${tone}`}>{label}</span>
      </div>
      <CallArguments json={approval?.arguments ?? call.arguments} />
      {text.trim() !== "" && (
        <pre class="output" aria-live="off" ref={output.ref} onScroll={output.onScroll}>
          {text}
        </pre>
      )}
      {approval && <Decision key={approval.id} id={approval.id} act={act} />}
    </div>
  );
}

function badgeOf({ call: { result }, live, isOutdated }: Props): Badge {
  if (!result) return live?.approval ? ["Needs approval", "input"] : live ? ["Running", "running"] : ["Next"];
  if (result.state === "failed" && result.exit_code) return [`Failed: exit ${result.exit_code}`, "failed"];
  return (isOutdated && OUTDATED_BADGES[result.state]) || BADGES[result.state];
}

function Decision({ id, act }: { id: string } & Pick<Props, "act">): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  useEffect(() => {
    const timer = isOpen ? undefined : setTimeout(() => setOpen(true), READ_FIRST_MS);
    return () => clearTimeout(timer);
  }, [isOpen]);
  const answer = ({ detail: clicks }: MouseEvent, body: ApprovalRequest): void => {
    if (clicks > 1) return;
    setOpen(false);
    act(() => request(`/v1/chat/approvals/${encodeURIComponent(id)}`, { body }));
  };
  return (
    <div class="actions">
      <button type="button" disabled={!isOpen} onClick={(event) => answer(event, { approved: false })}>
        Deny
      </button>
      <button type="button" class="primary" disabled={!isOpen} onClick={(event) => answer(event, { approved: true })}>
        Approve
      </button>
    </div>
  );
}
