import type { Handover } from "../pty/channel.ts";
import { takenOver } from "../pty/process.ts";
import type { Survival } from "./runtime.ts";

const NOTHING: Handover = { descriptors: [], facts: {} };

/** For a place whose terminals are all `forked` on this host, and which holds no connection of its own. */
export const ON_HOST_TERMINALS: Survival = {
  handover: () => NOTHING,
  takeOverTerminal: takenOver,
};
