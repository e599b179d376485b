import type { JSX } from "preact";
import type { TurnEnding } from "../../protocol/chat-page.ts";
import { TagentError } from "../../protocol/errors.ts";
import { Failure } from "../elements.tsx";
import { Markdown } from "./markdown.tsx";

const NOTES = {
  stopped: "The agent was stopped before its answer.",
  round_limit: "The agent has used all its rounds for this message.",
};

/** Why a message has no answer. With `onResume`, the agent can go on from there. */
export function Ending({ ending, onResume }: { ending: TurnEnding; onResume: (() => void) | undefined }): JSX.Element {
  const hasFailed = ending.kind === "failed";
  return (
    <>
      {hasFailed && ending.text !== "" && <Markdown text={ending.text} />}
      <div class="row ending">
        {hasFailed ? (
          <Failure error={new TagentError("model_failed", ending.error, ending.hint)} />
        ) : (
          <p class="muted">{NOTES[ending.kind]}</p>
        )}
        {onResume && (
          <button type="button" onClick={({ detail: clicks }) => clicks > 1 || onResume()}>
            {hasFailed ? "Retry" : "Continue"}
          </button>
        )}
      </div>
    </>
  );
}
