// Plays a script in tmux, to find the script's own mistakes without tagent meeting the program.
import { execFileSync } from "node:child_process";
import { existsSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { lacking, quote } from "./judge.js";
import { STEP_TIMEOUT_MS } from "./moments.js";
import { PREPARE_TIMEOUT_MS, planHome, removeHome } from "./places.js";

const POLL_MS = 200;
/** The time that a program gets to take in a key, or to finish its drawing. */
const PAUSE_MS = 500;
/** tagent turns pagers off in its sessions. */
const NO_PAGERS = Object.fromEntries(["", "GIT_", "BAT_", "PSQL_", "MAN"].map((prefix) => [`${prefix}PAGER`, "cat"]));
const TMUX_KEYS = { "Shift+Tab": "BTab", Backspace: "BSpace", Delete: "DC", Insert: "IC", ";": "\\;" };

/** Returns a result for each moment, up to the first that has a `mistake`. That one also has the `screen`. */
export async function rehearse(program) {
  const { root, env, prepare } = await planHome(program);
  const pane = new Pane(env);
  try {
    writeFileSync(`${pane.directory}/prepare`, `${prepare} && clear`);
    const step = { verb: "run", command: `. ${pane.directory}/prepare`, timeout_ms: PREPARE_TIMEOUT_MS };
    await until(() => pane.exitCode !== undefined, STEP_TIMEOUT_MS);
    if (await mistakeIn(pane, step, { state: "done", code: 0, shows: [] })) throw new Error(`\n${pane.screen}`);
    const results = [];
    for (const [step, ...facts] of program.moments) {
      const truth = Object.assign({}, ...facts);
      const alsoShows = [truth.listens && env.PORT, truth.thenShows].filter(Boolean);
      const mistake = await mistakeIn(pane, step, { ...truth, shows: [...truth.shows, ...alsoShows] });
      results.push({ step, mistake, screen: pane.screen });
      if (mistake) break;
    }
    return results;
  } finally {
    pane.close(env.HOME);
    await removeHome(root);
  }
}

async function mistakeIn(pane, step, truth) {
  const timeout = step.timeout_ms ?? STEP_TIMEOUT_MS;
  pane.tmux("clear-history");
  await act(pane, step, truth);
  if (truth.state === "running" && !truth.listens) await sleep(timeout);
  let shown = "";
  await until(
    () => {
      const hasEnded = pane.exitCode !== undefined;
      shown += `${pane.tmux("capture-pane", "-p", "-J", "-S", "-").replace(/ +$/gm, "")}\n`;
      return hasEnded || (truth.state !== "done" && !lacking(truth, shown));
    },
    Math.max(timeout, STEP_TIMEOUT_MS),
  );
  await sleep(PAUSE_MS);
  const missing = lacking(truth, `${shown}${pane.screen}`);
  if (missing) return `it never shows ${quote(missing)}`;
  if (pane.exitCode === truth.code) return;
  return pane.exitCode === undefined ? "it does not end" : `it has ended with ${pane.exitCode}`;
}

async function act(pane, { verb, command, text, enter = true, keys = [] }, truth) {
  if (verb === "run") {
    rmSync(`${pane.directory}/status`, { force: true });
    pane.paste(command, "-p");
    pane.press("Enter");
  }
  if (verb === "send") {
    const [row, lacked] = [pane.row, lacking(truth, pane.screen)];
    if (text) pane.paste(text, ...(text.includes("\n") ? ["-p"] : []));
    await sleep(PAUSE_MS);
    // A question that takes a single key gets no Enter, from a person or from tagent.
    const hasMovedOn = pane.exitCode !== undefined || pane.row !== row || (lacked && !lacking(truth, pane.screen));
    if (enter && !(text.length === 1 && hasMovedOn)) pane.press("Enter");
  }
  for (const key of keys) {
    pane.press(key);
    await sleep(POLL_MS);
  }
}

async function until(holds, timeoutMs) {
  const deadline = Date.now() + timeoutMs;
  while (!holds() && Date.now() < deadline) await sleep(POLL_MS);
}

/** A tmux server with one bash in it, which writes each exit code to a file. */
class Pane {
  directory = mkdtempSync("/tmp/tagent-rehearsal-");

  constructor(env) {
    const { DOCKER_HOST = "" } = process.env;
    const variables = Object.entries({ TERM: "xterm-256color", SHELL: "/bin/bash", DOCKER_HOST, ...NO_PAGERS, ...env });
    const startup = `${this.directory}/bashrc`;
    writeFileSync(startup, `set +H; HISTFILE=; PROMPT_COMMAND='echo $? >${this.directory}/status'`);
    const shell = ["env", "-i", ...variables.map((pair) => pair.join("=")), "/bin/bash", "--rcfile", startup];
    const session = ["new-session", "-d", "-x", "120", "-y", "24", "-c", "/", ...shell];
    this.tmux("-u", "-f", "/dev/null", "set", "-g", "status", "off", ";", ...session);
  }

  tmux(...args) {
    return execFileSync("/usr/bin/tmux", ["-S", `${this.directory}/socket`, ...args], { encoding: "utf8" });
  }

  get screen() {
    return this.tmux("capture-pane", "-p").trimEnd();
  }

  get row() {
    return this.tmux("display-message", "-p", "#{history_size} #{cursor_y}");
  }

  /** Undefined while a command runs. */
  get exitCode() {
    const path = `${this.directory}/status`;
    const text = existsSync(path) && readFileSync(path, "utf8");
    return text ? Number(text) : undefined;
  }

  paste(text, ...flags) {
    writeFileSync(`${this.directory}/text`, text);
    this.tmux("load-buffer", `${this.directory}/text`, ";", "paste-buffer", "-d", ...flags);
  }

  press(key) {
    const name = key.replace(/Ctrl\+(.$)?/, (_, letter = "") => `C-${letter.toLowerCase()}`);
    this.tmux("send-keys", TMUX_KEYS[key] ?? name.replace("Alt+", "M-").replace("Shift+", "S-"));
  }

  /** Servers and daemons outlive the terminal. They are known by their home, which no other process has. */
  close(home) {
    this.tmux("kill-server");
    for (const pid of readdirSync("/proc").filter(Number)) {
      try {
        // sshd writes its title over its environment.
        const texts = ["environ", "cmdline"].map((name) => readFileSync(`/proc/${pid}/${name}`, "utf8"));
        if (texts.some((text) => text.includes(home))) process.kill(Number(pid), "SIGKILL");
      } catch {
        // The process has ended, or is someone else's.
      }
    }
    rmSync(this.directory, { recursive: true, force: true });
  }
}
