import type { SessionOverview } from "../../protocol/page.ts";
import type { SessionInfo } from "../../protocol/replies.ts";
import type { Frame } from "../../pty/screen/frame.ts";
import { asks, asksForPassword, findQuestion, isCommandPrompt } from "../../steps/verdict/cues.ts";
import type { Session } from "../session.ts";

const SHOWN_COMMAND_LENGTH = 500;
/** A button of a dialog box, inside the box's border. */
const DIALOG_BUTTON = /[│┃║].*[<[]\s*(?:ok|yes|no|cancel)\s*[>\]].*[│┃║]/i;

/** A listed session, with what only the page needs. */
export function overviewOf(info: SessionInfo, session: Session | undefined): SessionOverview {
  const { active, last } = session?.commands ?? {};
  return {
    ...info,
    active_command: (info.active_command ?? active?.text)?.slice(0, SHOWN_COMMAND_LENGTH),
    last_command: last?.text.slice(0, SHOWN_COMMAND_LENGTH),
    // A monitor such as htop is caught at work now and then.
    fullscreen: info.state === "running" ? session?.terminal.screen.isAlternate : info.fullscreen,
    asks: info.state === "input" && session !== undefined && isQuestion(session.terminal.screen.frame()),
    history_version: `${last?.record?.id} ${last?.phase} ${last?.text.length}`,
  };
}

/** Whether a waiting program asks a question. An editor, a monitor, a pager or a REPL may just stand open for days. */
function isQuestion(frame: Frame): boolean {
  if (asksForPassword(frame)) return true;
  if (!frame.isAlternate)
    return !isCommandPrompt(frame) || asks(frame.beforeCursor) || findQuestion(frame)?.isSigned === true;
  const endsLine = frame.lines[frame.cursorLine] === frame.beforeCursor.trimEnd();
  return (endsLine && asks(frame.beforeCursor)) || frame.lines.some((line) => DIALOG_BUTTON.test(line));
}
