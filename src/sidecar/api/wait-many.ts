// `wait` on several sessions. A plain wait takes a session's output, and the output of those that are still at work must
// stay unread. So each is first polled, which takes nothing, and only those that are ready then get a plain wait. Both are
// ordinary operations, so they follow a session to another replica and through a restart.
import { setTimeout as delay } from "node:timers/promises";
import { TagentError, toTagentError } from "../../protocol/errors.ts";
import type { Call, CallOptions, Input, Reply } from "../../protocol/operations.ts";

/** Once one session is ready, the others get this long to show that they are too. */
const GRACE_MS = 100;
/** The timeout of the wait after a poll. A program that has gone back to work meanwhile is reported as `running`. */
const SECOND_LOOK_MS = 3000;

type Poll = Reply<"pty/poll">;

export async function waitMany(
  call: Call,
  { ids, all = false, max_bytes, diff, ...options }: Input<"pty/wait-many">,
  callOptions: CallOptions,
): Promise<Reply<"pty/wait-many">> {
  const given = [...new Set(ids)];
  const polls = await pollAll(given, all, callOptions.signal, (id, signal) =>
    call("pty/poll", { ...options, id }, { ...callOptions, signal }).catch((error: unknown) => {
      throw signal.aborted ? error : naming(id, error);
    }),
  );
  const isWanted = (poll: Poll | undefined): boolean =>
    poll?.ready === true && (all || !poll.reported || polls.every((other) => other?.reported));
  // A session may have been named by both its id and its name.
  const wanted = new Map(
    polls.flatMap((poll, at) => (poll && isWanted(poll) ? [[poll.id, given[at] ?? poll.id]] : [])),
  );
  const again = { ...options, max_bytes, diff, timeout_ms: SECOND_LOOK_MS, idle_ms: options.idle_ms && 0 };
  // One session's error must not cost the others the output that their waits have taken.
  const replies = await Promise.all(
    [...wanted].map(([id, asGiven]) =>
      call("pty/wait", { ...again, id }, callOptions).catch((error: unknown) => ({
        id,
        ...afterPoll(asGiven, error).toJSON(),
      })),
    ),
  );
  callOptions.signal?.throwIfAborted();
  const errors = replies.filter((reply) => !reply.ok);
  const pending = given.filter((_, at) => !polls[at]?.ready);
  return {
    ok: true,
    results: replies.filter((reply) => reply.ok),
    errors: errors.length > 0 ? errors : undefined,
    pending,
    timed_out: (all ? pending.length > 0 : replies.length === 0) || undefined,
  };
}

/** Polls until the wait is over, and returns what each poll found. An end that was already reported does not end it. */
async function pollAll(
  ids: readonly string[],
  all: boolean,
  signal: AbortSignal | undefined,
  poll: (id: string, signal: AbortSignal) => Promise<Poll>,
): Promise<(Poll | undefined)[]> {
  const over = new AbortController();
  const either = AbortSignal.any([over.signal, ...(signal ? [signal] : [])]);
  const found: (Poll | undefined)[] = ids.map(() => undefined);
  try {
    await new Promise((resolve, reject) => {
      const polls = ids.map(async (id, at) => {
        // Each poll gets its own signal, since Node warns of a leak when one signal has many listeners.
        const result = await poll(id, AbortSignal.any([either]));
        found[at] = result;
        if (result.ready && !result.reported && !all) void delay(GRACE_MS).then(resolve);
      });
      Promise.all(polls).then(resolve, reject);
    });
    return [...found];
  } finally {
    over.abort();
  }
}

/** The error of a wait after a poll. If the session is gone now, it has been stopped in between. */
function afterPoll(id: string, thrown: unknown): TagentError {
  const error = naming(id, thrown);
  if (error.code !== "session_not_found") return error;
  return new TagentError(error.code, `Session ${id} was stopped during the wait`, "`output` has what it printed.");
}

function naming(id: string, thrown: unknown): TagentError {
  const error = toTagentError(thrown);
  if (error.code === "session_not_found" || error.code === "invalid_argument") return error;
  return new TagentError(error.code, `Session ${id}: ${error.message}`, error.hint, { step: error.step });
}
