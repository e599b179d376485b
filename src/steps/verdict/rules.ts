import {
  asksWhileMoving,
  findQuestion,
  isLoading,
  isSameQuestion,
  looksBusy,
  namesWork,
  offersKeys,
  runsCommandInPane,
} from "./cues.ts";
import { type Evidence, type Facts, STILL_MS } from "./facts.ts";
import { hasBusyChild, type Scene, sceneOf } from "./scene.ts";

// Does the program want input? The judge goes down this table, and the first rule that applies decides. It has only the
// recorded facts to go by, so every rule can be tested without a program.
//
// The table asks first what the job is doing, and only then what the screen says. A rule says `kernel` only if the
// program's main thread waits for nothing but the terminal, whatever its screen shows. Where wording decides, the answer is `quiet`, a guess.

export interface Rule {
  name: string;
  /** `no` means "not now": the watcher looks again. */
  says: Evidence | "no";
  when(scene: Scene): boolean | undefined;
}

/** What the job's way of waiting settles. */
const KERNEL: Rule[] = [
  { name: "nothing reads", says: "no", when: ({ job }) => job.wait === "none" },
  {
    // A monitor or a game may look for keys between its sleeps. Real work is seldom nothing but sleep.
    name: "holds a full screen and only sleeps",
    says: "quiet",
    when: ({ job, since }) => job.wait === "asleep" && since.notReading >= STILL_MS.doubt,
  },
  { name: "sleeps", says: "no", when: ({ job }) => job.wait === "asleep" },
  {
    // A far shell's lookout reports a read, but its reports are a little old.
    name: "a read is reported from afar",
    says: "quiet",
    when: ({ isFar, job, since }) => isFar && job.wait === "read" && since.activity >= STILL_MS.settling,
  },
  {
    name: "a relay may still be passing output on",
    says: "no",
    when: ({ isBehindRelay, isOpaque, since }) =>
      isBehindRelay && !isOpaque && Math.min(since.notReading, since.activity) < STILL_MS.poll,
  },
  { name: "blocked in a read", says: "kernel", when: ({ isBlocked, sockets }) => isBlocked && !sockets.listens },
  {
    name: "a server is blocked at a prompt",
    says: "quiet",
    when: ({ isBlocked, shows }) => isBlocked && shows("hint"),
  },
  { name: "a server is blocked in a read", says: "no", when: ({ isBlocked }) => isBlocked },
];

/** Any other reader only *would* take a key, as a build or a spinner does. These rules find the work that it has in hand. */
const WORK: Rule[] = [
  {
    // An offer counts while the screen keeps changing. If the offer appeared after the input, it counts on a still screen too.
    name: "a chat offers to stop its work",
    says: "no",
    when: ({ stopOffer, since, input }) =>
      stopOffer && (since.activity < STILL_MS.stopOffer || (stopOffer === "plain" && input.offeredStop === false)),
  },
  {
    name: "a chat has yet to start on its message",
    says: "no",
    when: ({ mayChat, stopOffer, since, input: { unheededMs = Number.POSITIVE_INFINITY, isHeld } }) =>
      mayChat &&
      !stopOffer &&
      unheededMs < (isHeld || since.computing < STILL_MS.guess ? STILL_MS.slowStart : STILL_MS.patience),
  },
  {
    // An editor goes on showing its file while it runs a command, and hides its cursor. With the cursor showing, the child
    // may be a background job, so the wait has a limit. A chat or a terminal starts such jobs all the time.
    name: "a full screen has a new child at work",
    says: "no",
    when: ({ frame, input, job, hostsTerminal, since }) =>
      frame.isAlternate &&
      (input.hasStartedWork ?? hasBusyChild(job)) &&
      ((input.hasStartedWork && frame.isCursorHidden) || since.activity < STILL_MS.doubt) &&
      !input.isInChat &&
      !hostsTerminal &&
      job.wait !== "delegated" &&
      !frame.lines.some(offersKeys),
  },
  {
    name: "a child or a thread is at work",
    says: "no",
    when: ({ isAtWork, shows, input }) => isAtWork && !shows("question") && !input.isEdit,
  },
];

/** A screen that never comes to rest, as with a countdown or a monitor. */
const MOVING: Rule[] = [
  {
    name: "the answer is still on its way",
    says: "no",
    when: ({ isRelay, isFar, input, since }) =>
      (isRelay || isFar) && !input.isAnswered && since.activity < STILL_MS.patience,
  },
  {
    name: "a full screen keeps redrawing",
    says: "quiet",
    when: ({ isTicking, frame, job, sockets, input, since }) =>
      isTicking &&
      frame.isAlternate &&
      !job.hasChild &&
      sockets.connection !== "awaited" &&
      !input.isInChat &&
      since.notReading >= STILL_MS.patience,
  },
  {
    // A spinner often keeps showing the question while the program works on the answer.
    name: "a new question stands beside a spinner",
    says: "quiet",
    when: ({ isTicking, frame, since, input, job }) =>
      isTicking &&
      since.newLine >= STILL_MS.guess &&
      asksWhileMoving(frame) &&
      (input.isEdit ||
        (job.wantsOnlyInput && !job.isSideThread) ||
        !isSameQuestion(input.question, findQuestion(frame)?.text)),
  },
  {
    name: "a full screen says that it is loading",
    says: "no",
    when: ({ frame, needsInput, since }) => !needsInput && isLoading(frame) && since.activity < STILL_MS.doubt,
  },
  { name: "not at rest yet", says: "no", when: ({ isAtRest }) => !isAtRest },
];

/** Behind a relay, and where the kernel shows nothing, there are only the screen and the terminal's modes. */
const OPAQUE: Rule[] = [
  {
    name: "the program on an inner terminal does not read",
    says: "no",
    when: ({ isHostedBusy, shows }) => isHostedBusy && !shows("prompt"),
  },
  {
    // A multiplexer is always on the alternate screen, whatever runs inside it.
    name: "a multiplexer shows a command at work",
    says: "no",
    when: ({ job, frame, input }) =>
      (job.wait === "delegated" && looksBusy(frame)) || runsCommandInPane(frame, input.shellPrompt),
  },
  {
    name: "a label may name hidden work",
    says: "no",
    when: ({ cue, frame, since, input }) =>
      cue === "label" && !input.isEdit && namesWork(frame) && since.activity < STILL_MS.doubt,
  },
  { name: "a prompt shows", says: "quiet", when: ({ shows, input }) => shows(input.isEdit ? "hint" : "label") },
  {
    name: "line mode with no echo",
    says: "quiet",
    when: ({ modes, frame }) => modes?.canonical && !modes.echo && !namesWork(frame),
  },
  {
    name: "a shell sleeps with no child",
    says: "quiet",
    when: ({ modes, isShellAsleep }) => modes?.canonical && isShellAsleep,
  },
  {
    name: "a program has switched to raw mode",
    says: "quiet",
    when: ({ modes, isRelay, shows, frame, since }) =>
      modes?.canonical === false &&
      !isRelay &&
      (shows("hint") || frame.isAlternate || since.activity >= STILL_MS.patience),
  },
  { name: "nothing shows that it asks", says: "no", when: () => true },
];

/** A reader that the kernel shows, and that has come to rest. */
const AT_REST: Rule[] = [
  { name: "has only just begun to read", says: "no", when: ({ since }) => since.notReading < STILL_MS.poll },
  {
    // A picker that is loading or filtering, or a full-screen program that has not drawn yet.
    name: "may still be drawing",
    says: "no",
    when: ({ isDrawing, frame, cue, job, since }) =>
      (isDrawing || (frame.isAlternate && cue === "none" && job.isThreaded)) && since.activity < STILL_MS.patience,
  },
  {
    name: "only input can wake it",
    says: "kernel",
    when: ({ needsInput, shows, unwokenMs }) => needsInput && (shows("label") || unwokenMs >= STILL_MS.settling),
  },
  { name: "a full screen or a prompt shows", says: "quiet", when: ({ shows }) => shows("prompt") },
  {
    name: "a server has printed a line",
    says: "no",
    when: ({ sockets, frame }) =>
      sockets.listens && !frame.takesPastes && !frame.isCursorHidden && frame.beforeCursor.trim() === "",
  },
  {
    // `Status: ` may as well be waiting for its value.
    name: "a timer is about to tell",
    says: "no",
    when: ({ cue, modes, frame, timerMs, since, input }) =>
      !input.isEdit &&
      (cue !== "question" || modes?.canonical) &&
      timerMs < (cue === "label" && namesWork(frame) ? 2 * STILL_MS.soon : STILL_MS.soon) &&
      since.activity < timerMs + STILL_MS.guess,
  },
  { name: "a question shows", says: "quiet", when: ({ shows }) => shows("question") },
  {
    name: "a label may name work that the kernel does not show",
    says: "no",
    when: ({ mayHideWork, since, input }) => mayHideWork && !input.isEdit && since.activity < STILL_MS.doubt,
  },
  { name: "a label shows", says: "quiet", when: ({ shows, input }) => shows(input.isEdit ? "hint" : "label") },
  {
    name: "serves or computes",
    says: "no",
    when: ({ sockets, job, since }) => sockets.listens || job.hasBusyThread || since.computing < STILL_MS.settling,
  },
  {
    // With nothing on the screen, a side thread may only be swallowing keys.
    name: "reads nothing but the terminal",
    says: "quiet",
    when: ({ job, sockets, cue, unwokenMs }) =>
      job.wantsOnlyInput &&
      !job.hasChild &&
      sockets.connection !== "awaited" &&
      unwokenMs >= (job.isSideThread && cue === "none" ? STILL_MS.patience : STILL_MS.settling),
  },
  {
    name: "text stands before the cursor in raw mode",
    says: "quiet",
    when: ({ shows, modes, job, since }) =>
      shows("hint") && modes?.canonical === false && since.activity >= (job.hasChild ? STILL_MS.patience : 0),
  },
];

const OTHERWISE: Rule = { name: "may be at work", says: "no", when: () => true };

export const RULES: readonly Rule[] = [
  ...KERNEL,
  ...WORK,
  ...MOVING,
  ...OPAQUE.map((rule) => ({ ...rule, when: (scene: Scene) => scene.isOpaque && rule.when(scene) })),
  ...AT_REST,
];

/** The rule that decides whether the program wants input. */
export function judge(facts: Facts): Rule {
  const scene = sceneOf(facts);
  return RULES.find(({ when }) => when(scene)) ?? OTHERWISE;
}
