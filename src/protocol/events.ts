import { z } from "zod";

const seq = z.int().describe("The event's number in its session, counted from 1");
const stamp = { seq, time: z.number().describe("Epoch milliseconds") };

/** An event of a terminal session, as clients get it. */
export const terminalEvent = z.discriminatedUnion("type", [
  z.object({ type: z.literal("output"), ...stamp, text: z.string().describe("With its escape sequences") }),
  z.object({ type: z.literal("resize"), ...stamp, rows: z.int(), cols: z.int() }),
  z
    .object({ type: z.literal("answer"), ...stamp, text: z.string() })
    .describe("A full-screen agent's answer, as read off its screen"),
  z.object({ type: z.literal("command"), ...stamp, id: z.int(), command: z.string() }),
  z.object({ type: z.literal("done"), ...stamp, id: z.int(), exit_code: z.int().nullable() }),
  z.object({ type: z.literal("exit"), ...stamp, exit_code: z.int() }),
  z.object({ type: z.literal("restored"), ...stamp }).describe("The server restarted: same files, fresh shell"),
  z
    .object({ type: z.literal("lost"), ...stamp, reason: z.string().optional() })
    .describe("The session did not survive a restart of the server; or, with a reason, its link broke"),
  z
    .object({ type: z.literal("gap"), seq, missed: z.int(), crash: z.literal(true).optional() })
    .describe(
      "The log no longer holds these events; or, with `crash`, the server died before it had logged some output",
    ),
]);
export type TerminalEvent = z.output<typeof terminalEvent>;

/** Where a stream begins: after the event with this number, or with what comes next. */
export const streamPosition = z.union(
  [
    z.literal("now"),
    z
      .string()
      .regex(/^\d{1,15}$/)
      .transform(Number),
  ],
  "must be an event's number or `now`",
);
export type StreamPosition = z.output<typeof streamPosition>;
