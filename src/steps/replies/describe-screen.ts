import type { StepReply } from "../../protocol/replies.ts";
import { withoutRightPrompt } from "../../pty/screen/right-prompt.ts";
import { joinRows, type Screen } from "../../pty/screen/screen.ts";
import type { LineModes } from "../../runtime/tty.ts";
import { hidesAnswer } from "../keyboard/secrets.ts";
import { promptText } from "../text/prompt.ts";
import type { Transcript } from "../text/transcript.ts";
import { findQuestion, showsMenu } from "../verdict/cues.ts";

type View = Pick<StepReply, "prompt" | "secret" | "fullscreen" | "screen" | "marked_screen" | "highlights">;

/** The part of a reply that tells what the program shows and asks. `transcript` is given if a command is what asks. */
export function describeScreen(
  screen: Screen,
  transcript: Transcript | undefined,
  state: StepReply["state"],
  modes: LineModes | undefined,
): View {
  if (state === "done" || state === "exited") return {};
  // The alternate screen may be left over from an earlier program that was killed.
  const fullscreen = screen.isAlternate && (transcript?.isFullscreen ?? state === "input");
  if (state === "running") return fullscreen ? { fullscreen, ...picture(screen) } : {};

  const frame = screen.frame();
  const asked = fullscreen ? undefined : transcript?.prompt;
  // A menu's items, and whatever is below the cursor, are left out of the output. So the screen must show them.
  const isLeftOut = asked !== undefined && (asked.isMenu || asked.below.length > 0);
  const isMenu = (modes?.canonical === false || isLeftOut) && showsMenu(frame);
  const question = findQuestion(frame);
  const cursorLine = frame.lines[frame.cursorLine] ?? "";
  const field = fullscreen ? cursorLine : withoutRightPrompt(cursorLine, frame.beforeCursor.length, screen.size.cols);
  // A hidden cursor rests wherever the program stopped drawing.
  const shown = isMenu && !fullscreen && question?.isSigned ? question.text : field.trimEnd();
  const line = asked && (!isMenu || asked.head.length > 0) ? promptText(asked) : shown;
  const { suggestion } = screen;
  const prompt = suggestion && line.endsWith(suggestion) ? line.slice(0, -suggestion.length).trimEnd() : line;
  const secret = hidesAnswer(frame, modes);
  if (fullscreen) return { prompt, secret, fullscreen, ...picture(screen) };
  if (!isMenu) return { prompt, secret };
  return { prompt, secret, ...picture(screen) };
}

/**
 * The screen and its highlights. Highlights above the command's first row are left out: they are earlier commands' and
 * the shell's own prompt's.
 */
function picture(screen: Screen): View {
  const firstRow = screen.commandRow;
  const highlights = screen.highlights().filter(({ row }) => row >= firstRow);
  const plain = joinRows(screen.rows());
  const marked = joinRows(screen.rows({ marked: true }).slice(firstRow));
  return { screen: plain, marked_screen: marked === plain ? undefined : marked, highlights };
}
