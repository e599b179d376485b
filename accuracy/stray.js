// Finds what a reply's output should not hold: the echo of the step, the prompt that it answered, or the one that waits.

/** What a terminal or a program shows in place of the keys: a mask, or a control key such as `^C`. */
const STAND_IN = /^([*•●▪]+|\^[A-Z\\])$/;
/** The frame of a dialog, which may be all that the cursor's line has. */
const ONLY_FRAME = /^[\u2500-\u259f]*$/;

/** Line editors pad, indent and wrap, so lines are compared without their spaces. */
const squeeze = (text) => text.replace(/\s+/g, "");

/**
 * The prompt on a screen, as its part `left` of the cursor, and the part `right` of it. Beside the cursor's line there is
 * the question that a reply has `named`, which is on another line if it is a menu's.
 */
export function promptsOn({ screen, cursor }, named = "") {
  const line = screen.split("\n")[cursor.y] ?? "";
  const atCursor = { left: squeeze(line.slice(0, cursor.x)), right: squeeze(line.slice(cursor.x)) };
  return [atCursor, { left: squeeze(named), right: "" }].filter(({ left }) => !ONLY_FRAME.test(left));
}

/** Says what is stray, if anything. `answered` and `waiting` are the prompts before and after the step. */
export function findStray({ step, truth, reply, answered, waiting }) {
  if (truth.noSelection && reply.highlights?.length > 0)
    return `${JSON.stringify(reply.highlights[0].text)} is no selection`;
  const typed = (step.command ?? step.text ?? "").split("\n").map(squeeze);
  const lines = reply.output.split("\n").filter(squeeze);
  for (const [index, line] of lines.entries()) {
    if (truth.prints?.some((own) => (typeof own === "string" ? line.includes(own) : own.test(line)))) continue;
    const text = squeeze(line);
    const quoted = JSON.stringify(line);
    // An echo comes first. Further down, the same text is the program's, as in a traceback.
    const isEcho = index < typed.length && typed.includes(text);
    // bash says `exit` when it ends.
    if (isEcho && text !== "exit" && !truth.shows.includes(line.trim())) return `${quoted} is the echo`;
    if (step.verb !== "wait" && answered.some((prompt) => isPrompt(text, prompt, typed))) {
      return `${quoted} is the prompt that was answered`;
    }
    // A menu's question is part of the drawing that the reply is there to show.
    if (reply.screen === undefined && waiting.some((prompt) => isPrompt(text, prompt, [])))
      return `${quoted} is the prompt that waits`;
  }
}

/** Whether a line is the prompt, bare or with what was typed. A line that only begins like it is output. */
function isPrompt(text, { left, right }, typed) {
  if (!text.startsWith(left)) return false;
  const rest = text.slice(left.length);
  const answer = right && rest.endsWith(right) ? rest.slice(0, -right.length) : rest;
  return answer === "" || typed.includes(answer) || (typed.length > 0 && STAND_IN.test(answer));
}
