import type { CallOptions } from "../../protocol/operations.ts";
import type { Registry } from "../../sessions/registry.ts";
import type { Handlers } from "./call.ts";

type Handler = (input: { id?: string; join?: string }, options: CallOptions) => Promise<object>;

/** These work on what is on disk, so they go ahead even if the session's engine is down. */
const NEED_NO_TERMINAL = ["pty/output", "pty/history", "pty/stop"];

/** Makes each operation on a session that an earlier server left wait until that session has been restored. */
export function withRecovery(handlers: Handlers, registry: Registry): Handlers {
  const wrapped = Object.entries(handlers as unknown as Record<string, Handler>).map(([name, handle]) => {
    const recoverFirst: Handler = async (input, options) => {
      const recovery = registry.recover(input.id ?? input.join ?? "");
      await (NEED_NO_TERMINAL.includes(name) ? recovery.catch(() => {}) : recovery);
      return handle(input, options);
    };
    return [name, name.startsWith("pty/") ? recoverFirst : handle];
  });
  return Object.fromEntries(wrapped) as Handlers;
}
