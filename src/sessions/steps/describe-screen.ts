import type { StepReply } from "../../protocol/operations.ts";
import { joinRows, type Screen } from "../../pty/screen/screen.ts";
import type { LineModes } from "../../runtime/tty.ts";
import type { Transcript } from "./transcript.ts";

type View = Pick<StepReply, "prompt" | "secret" | "fullscreen" | "screen" | "marked_screen" | "highlights">;

/** The part of a reply that tells what the program shows and asks. */
export function describeScreen(
  screen: Screen,
  transcript: Transcript | undefined,
  state: StepReply["state"],
  modes: LineModes | undefined,
): View {
  if (state === "done" || state === "exited") return {};
  // The alternate screen may be left over from an earlier program that was killed.
  const fullscreen = screen.isAlternate && transcript?.isFullscreen === true;
  if (state === "running") return fullscreen ? { fullscreen, ...picture(screen, 0) } : {};

  const cursorRow = screen.rows()[screen.cursor.y] ?? "";
  const prompt = (fullscreen || !transcript ? cursorRow : transcript.cursorText).trimEnd();
  const question = { prompt, secret: modes?.canonical === true && !modes.echo };
  if (fullscreen) return { ...question, fullscreen, ...picture(screen, 0) };
  if (!transcript || modes?.canonical !== false) return question;
  const inline = picture(screen, screen.rowOfLineAbove(transcript.linesAboveCursor));
  const drawnBelow = screen.rows().some((row, index) => index > screen.cursor.y && row !== "");
  const isMenu =
    screen.isCursorHidden ||
    drawnBelow ||
    (Boolean(inline.highlights?.length) && (transcript.redraws || prompt === ""));
  return isMenu ? { ...question, ...inline } : question;
}

/** Highlights count only from `firstRow`: above it are earlier commands and the shell's own prompt. */
function picture(screen: Screen, firstRow: number): View {
  const highlights = screen.highlights().filter(({ row }) => row >= firstRow);
  const plain = joinRows(screen.rows());
  const marked = joinRows(screen.rows({ marked: true }).slice(firstRow));
  return { screen: plain, marked_screen: marked === plain ? undefined : marked, highlights };
}
