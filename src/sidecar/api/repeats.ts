// A caller that loses its sidecar sends the same call to the next one. Operations that only look are simply done again. This
// file makes sure that the others take effect once.
import { TagentError } from "../../protocol/errors.ts";
import type { Attempt } from "../../protocol/handover.ts";
import type { CallOptions, Input, OperationName } from "../../protocol/operations.ts";
import type { Registry } from "../../sessions/registry.ts";
import type { Session } from "../../sessions/session.ts";
import { awaitReady } from "../../sessions/starting/launch.ts";
import { isInteractiveShell } from "../../shell/dialects.ts";
import type { JournalEntry } from "../../state/state.ts";

export type HandlerOptions = CallOptions & { entry?: JournalEntry };

/** The operations that change a session, or what its callers have been told. They go through its journal. */
const JOURNALED = /^pty\/(run|enter|send|press|click|wait|exec|write|signal|read|resize|forward|unforward)$/;
/** The operations that act at once. A step instead tells the journal itself when it begins to type. */
const ACTS_AT_ONCE = /^pty\/(exec|write|signal)$/;

export async function carryOutOnce<Reply extends { ok: true }>(
  registry: Registry,
  { name, id, options }: { name: OperationName; id: string | undefined; options: CallOptions },
  handle: (options: HandlerOptions) => Promise<Reply>,
): Promise<Reply> {
  const { attempt } = options;
  if (!attempt || id === undefined) return handle(options);
  if (name === "pty/stop" && attempt.isRepeat && registry.store.find(id)?.record.stopped_at)
    return { ok: true } as Reply;
  if (name === "pty/purge" && attempt.isRepeat && !registry.findStored(id)) return { ok: true } as Reply;
  if (!JOURNALED.test(name)) return handle(options);
  const { journal, isTakenOver } = registry.get(id);
  if (attempt.isRepeat && !isTakenOver && name !== "pty/wait") throw mayBeDone("The session's shell did not survive");
  return journal.carryOut(attempt, (entry) => {
    if (ACTS_AT_ONCE.test(name)) journal.noteActing(entry);
    return handle({ ...options, entry });
  });
}

/** The session that an earlier server started for this call. Undefined if the call can be carried out anew. */
export async function startedEarlier(
  registry: Registry,
  { shell = "sh", args = [] }: Input<"pty/start">,
  attempt: Attempt | undefined,
): Promise<Session | undefined> {
  const record = attempt?.isRepeat && registry.store.unstopped().find(({ call }) => call === attempt.id);
  if (!record) return undefined;
  await registry.recover(record.id);
  const session = registry.find(record.id);
  if (session?.isTakenOver) return awaitReady(session).then(() => session);
  await registry.discard(record.id);
  if (isInteractiveShell([shell, ...args])) return undefined;
  throw mayBeDone(`${shell} was ended`);
}

export function mayBeDone(what: string): TagentError {
  const hint = "The call may have been carried out in part, and was not repeated.";
  return new TagentError("server_unavailable", `The server crashed during this call. ${what}`, hint);
}
