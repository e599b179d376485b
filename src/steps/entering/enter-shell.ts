import { randomBytes } from "node:crypto";
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { Curtain } from "../../pty/curtain.ts";
import { plainText } from "../../pty/reader/output-reader.ts";
import { hookEntered } from "../../shell/hooks.ts";
import { discardUnreadInput, stageCommand } from "../../shell/trigger.ts";
import { findAnswer, findGreeting, type Greeting, loaderLine, message, testLine } from "../../shell/wire.ts";
import { type Command, isOver } from "../../state/command.ts";
import { typedOrPasted } from "../keyboard/line-editors.ts";
import { askWatcher, awaitStanding, openCommand } from "../standing.ts";
import type { Step } from "../step.ts";
import { STILL_MS } from "../verdict/facts.ts";
import { whyNoShell } from "./gate.ts";

// Hooks the shell whose prompt the foreground program shows. `shell/wire.ts` describes the three exchanges.

/** How long each exchange may take. Once one has begun, it gets at least `least`, even if the step is out of time. */
const ANSWER_MS = { least: 1500, most: 15_000 };
/** A program that has prompted again, and then been quiet for this long, is not going to answer. */
const PROMPTED_AGAIN_MS = 500;

export function notAShell(
  cause: string,
  hint = "Nothing was typed. `send` and `press` work in any program.",
): TagentError {
  return new TagentError("not_a_shell", cause, hint);
}

/** Throws, with nothing typed, unless the foreground program may be a shell at its prompt. */
export async function requireShellPrompt(step: Step): Promise<void> {
  const { session, signal } = step;
  const { terminal, watcher, commands } = session;
  // Half-typed text would hide the prompt, and become part of the test.
  if (commands.hasOpenLine && commands.turn) {
    throw notAShell("Something has been typed at the prompt", "Clear the line with `press Ctrl+C`, and enter again.");
  }
  // A prompt that follows no convention is never found waiting.
  const isSilent = (): boolean => terminal.quietMs >= STILL_MS.patience && watcher.foreground !== undefined;
  while (!(await askWatcher(session)) && commands.turn && !isSilent() && step.timeLeftMs > 0) {
    session.requireAlive();
    await terminal.bell.next(watcher.pauseMs, signal);
  }
  session.requireAlive();
  session.keyboard.refuseAfterShellEnd(step.shell);
  if (!commands.turn) {
    const hint =
      "`run` goes to it already. To open another, use `run --enter`; `screen` shows what became of the last.";
    throw notAShell("No command is active: the prompt is that of the current shell", hint);
  }
  await terminal.screen.settled();
  const cause = await whyNoShell(session);
  if (cause) throw notAShell(cause);
}

/** Makes the shell the current one. The step is then about the command that opened it. */
export async function enterShell(step: Step): Promise<void> {
  const { session } = step;
  const { terminal, commands, shells, tty, watcher } = session;
  if ((commands.stack.entered?.depth ?? 0) >= LIMITS.enteredShells) {
    const hint = "Leave one with `run exit`, or reach the far one in a single step, as `ssh -J` does.";
    throw new TagentError("limit_reached", `At most ${LIMITS.enteredShells} shells can be entered at once`, hint);
  }
  // With no active command, a startup file has opened the shell.
  const opener = commands.active ?? openCommand(session, "program", watcher.foreground?.process.name ?? "");
  if (shells) {
    // If the inner shell ends at the wrong moment, its input lands in the outer shell, and must find nothing to run.
    await stageCommand(tty.system, shells.top, "");
    await discardUnreadInput(tty.system, shells.top);
  }
  session.keyboard.refuseAfterShellEnd(step.shell);
  step.subject = opener;
  try {
    await new Exchange(step, opener).hook();
  } finally {
    terminal.raiseCurtain();
  }
  session.briefing.swap("shell", commands.stack.entered);
  await awaitStanding(session, { totalMs: ANSWER_MS.least, questionMs: 0 });
}

class Exchange {
  readonly #step: Step;
  readonly #opener: Command;
  readonly #curtain = new Curtain();
  readonly #address = randomBytes(4).toString("hex");
  #roundTripMs = 0;

  constructor(step: Step, opener: Command) {
    this.#step = step;
    this.#opener = opener;
  }

  async hook(): Promise<void> {
    const { session } = this.#step;
    const { terminal, commands, watcher, tty, shells, keepsPagers } = session;
    const { stack } = commands;
    const { foreground } = watcher;
    terminal.lowerCurtain(this.#curtain);
    const name = await this.#test();
    const { pid, dialect, tty: path, user, host } = await this.#load(name);
    // Behind sudo's own terminal, the kernel names the shell but shows nothing of it.
    const isHidden = foreground?.job.wait === "unknown" && foreground.device !== tty.device;
    const isFar = shells?.top.roundTripMs !== undefined || foreground?.process.pid !== pid || isHidden;
    const newcomer = {
      dialect,
      name: name === "su" ? dialect : name,
      directory: "",
      cwd: commands.cwd,
      entered: { depth: (stack.entered?.depth ?? 0) + 1, host, user, via: this.#opener.text },
      address: this.#address,
      roundTripMs: isFar ? this.#roundTripMs : undefined,
    };
    session.state.change({ type: "shell_added", shell: newcomer });
    const shell = stack.top;
    this.#curtain.discard();
    const isHooked = (): true | undefined => stack.entered === shell.entered || undefined;
    const hooking = this.#ask(message(dialect, this.#address, hookEntered(shell, path, keepsPagers)), isHooked);
    session.state.change({ type: "line_clean", at: terminal.inputCount });
    if (await hooking) return;
    session.state.change({ type: "shell_dropped", shell });
    throw this.#failure(`${name} did not load the hooks`, "A setting of that shell may be in the way.");
  }

  /** Types a harmless test, and returns the name of the shell that answers it. */
  async #test(): Promise<string> {
    const { terminal } = this.#step.session;
    const hasPromptedAgain = (): boolean =>
      terminal.quietMs >= PROMPTED_AGAIN_MS &&
      /\n.*\S.*$/.test(plainText(Buffer.from(this.#curtain.text), terminal.screen.size));
    const started = performance.now();
    const keys = typedOrPasted(terminal.screen, testLine(this.#address));
    const name = await this.#ask(keys, () => findAnswer(this.#curtain.text, this.#address), hasPromptedAgain);
    this.#roundTripMs = performance.now() - started;
    if (name !== undefined) return name;
    throw this.#failure("The program did not answer as a shell would", "Only an `echo` was typed.");
  }

  async #load(name: string): Promise<Greeting> {
    const { terminal } = this.#step.session;
    const line = loaderLine(name, this.#address);
    if (!line) throw this.#failure(`${name} cannot be hooked`, "Start bash, zsh, fish or sh in it, and enter that.");
    const greeting = await this.#ask(typedOrPasted(terminal.screen, line), () =>
      findGreeting(this.#curtain.text, this.#address),
    );
    if (!greeting) throw this.#failure(`${name} did not run the set-up`, "It may be a restricted shell.");
    if (greeting.tty) return greeting;
    terminal.write(message(greeting.dialect, this.#address, "true"));
    throw this.#failure(`${name} has no terminal`, "Open it with one, as `ssh -t` and `docker exec -it` do.");
  }

  /** Types, and waits for what `find` looks for. No signal cuts this short: the shell would be left waiting in the loader. */
  async #ask<Found>(
    keys: string,
    find: () => Found | undefined,
    giveUp = (): boolean => false,
  ): Promise<Found | undefined> {
    const { session, timeLeftMs, hasGivenUp } = this.#step;
    const { terminal } = session;
    const leastMs = ANSWER_MS.least + 2 * this.#roundTripMs;
    const deadline = performance.now() + Math.max(leastMs, Math.min(timeLeftMs, ANSWER_MS.most));
    const isSettled = (): boolean => find() !== undefined || isOver(this.#opener);
    if (isOver(this.#opener) || hasGivenUp) return undefined;
    terminal.write(keys);
    while (!isSettled() && !giveUp() && performance.now() < deadline) await terminal.bell.until(isSettled, 100);
    return find();
  }

  #failure(cause: string, hint: string): TagentError {
    const { session } = this.#step;
    session.requireAlive();
    if (isOver(this.#opener)) return notAShell("The shell ended while it was being entered", "`screen` may show why.");
    return notAShell(cause, `${hint} \`screen\` shows how it stands.`);
  }
}
