// How marks and steps change the stack of hooked shells.
import { type Mark, shellNonce, statusOf } from "../../pty/marks.ts";
import { dialectOf } from "../../shell/dialects.ts";
import type { HookedShell, NewShell } from "../../shell/hooked-shell.ts";
import type { SessionState } from "../state.ts";
import { update } from "./update.ts";

export function addShell(state: SessionState, shell: NewShell): void {
  const added: HookedShell = { ...shell, nonce: shellNonce(state.terminal.nonce), count: 0, trigger: "typed" };
  update(state, { shells: [...state.shells, added] });
}

export function dropIfTop(state: SessionState, { nonce }: HookedShell): void {
  if (state.shells.at(-1)?.nonce === nonce) update(state, { shells: state.shells.slice(0, -1) });
}

/** Takes off the shells above the one that has this nonce. */
export function returnTo(state: SessionState, nonce: string): void {
  update(state, { shells: state.shells.slice(0, state.shells.findIndex((shell) => shell.nonce === nonce) + 1) });
}

/** Changes fields of the top shell. It is replaced by a copy, so whoever holds the old object can compare the two. */
export function updateTop(state: SessionState, fields: Partial<HookedShell>): void {
  const top = state.shells.at(-1);
  if (top) update(state, { shells: state.shells.with(-1, { ...top, ...fields }) });
}

/** What a mark says of the shell that wrote it. */
export function learnedFrom({ kind, payload }: Mark, shell: HookedShell): Partial<HookedShell> {
  const cwd = /;(.*)$/s.exec(payload)?.[1] ?? shell.cwd;
  switch (kind) {
    case "end":
      return { cwd };
    case "done":
      return { cwd, status: statusOf(payload) };
    case "ready":
      return { isPromptUnmarked: false };
    case "dialect":
      return { dialect: dialectOf(payload) ?? shell.dialect };
    case "restarted":
      return { isRestarting: true };
    case "prompt": {
      const [pid, editor, early, names] = payload.split(";");
      return {
        pid: Number(pid),
        trigger: editor === "keys" ? "key" : "typed",
        isPromptUnmarked: Boolean(early),
        namesLines: Boolean(names),
        promptCount: shell.count,
        image: shell.isRestarting ? undefined : shell.image,
        isRestarting: false,
      };
    }
    default:
      return {};
  }
}
