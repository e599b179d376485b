import type { Terminal } from "../../pty/terminal.ts";
import type { Tty } from "../../runtime/tty.ts";
import type { Commands } from "../../state/commands.ts";
import type { StateOwner } from "../../state/owner.ts";
import type { Briefing } from "../briefing.ts";
import type { Watcher } from "../verdict/watcher.ts";

/** The parts of a session that show what becomes of a key. */
export interface Surroundings {
  readonly id: string;
  readonly name: string | undefined;
  readonly terminal: Terminal;
  readonly tty: Tty;
  readonly state: StateOwner;
  readonly commands: Commands;
  readonly briefing: Briefing;
  readonly watcher: Watcher;
  /** Throws if the session has exited, or has lost its link. */
  requireAlive(): void;
}
