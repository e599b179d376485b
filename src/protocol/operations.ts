import { z } from "zod";
import { BOX_FILE_OPERATIONS } from "./box-file-operations.ts";
import { BOX_OPERATIONS } from "./box-operations.ts";
import type { Attempt } from "./handover.ts";
import { LIMITS } from "./limits.ts";
import { environment, newContainer, operation, text, word } from "./operation.ts";
import {
  activity,
  blanked,
  changed,
  commandInfo,
  count,
  here,
  highlights,
  ok,
  port,
  sessionInfo,
  stepReply,
  stopReply,
  styledSpan,
} from "./replies.ts";
import { PICTURE_FORMATS, RUNTIME_KINDS } from "./terminal.ts";

export { CONTAINER_SETTINGS, type ContainerSettings } from "./operation.ts";

const id = z.string().min(1).describe("The session's id or name");
const rows = z.int().min(1).max(LIMITS.rows);
const cols = z.int().min(2).max(LIMITS.cols);
const stepOptions = {
  id,
  timeout_ms: count.optional().describe("Return `running` after this long. Default 30000; 0 never. Kills nothing"),
  until: z.string().min(1).optional().describe("Also return when this regex matches new output"),
  expect: z.string().min(1).optional().describe("Like `until`, but a wait for input does not end the call"),
  max_bytes: z.int().min(1).max(LIMITS.stepOutputBytes).optional().describe("Budget for `output`. Default: all of it"),
  diff: z.boolean().optional().describe("Of a full screen, only the rows that changed since the last step"),
};

const waitOptions = z.object({
  ...stepOptions,
  idle_ms: count.optional().describe("Wait for this much quiet instead"),
  exit: z.boolean().optional().describe("Wait for the session's end instead"),
  new: z.boolean().optional().describe("First wait for new output, such as a watcher's rerun"),
});

const if_prompt = z.string().min(1).optional().describe("Type only if a waiting prompt or menu matches this regex");

/** The native operations. Each is served at `POST /v1/<name>`. */
export const OPERATIONS = {
  "pty/start": operation(
    "Start a shell or program on a new terminal",
    {
      name: z
        .string()
        .regex(/^[^\s:/\p{C}-][^\s:/\p{C}]*$/u, "must not begin with a dash or hold spaces, colons or slashes")
        .max(LIMITS.nameLength)
        .optional()
        .describe("A handle to use in place of the id"),
      shell: word.min(1).optional().describe("The executable. Default: $SHELL, else bash, else sh"),
      args: z.array(word).optional(),
      cwd: word.optional(),
      rows: rows.optional(),
      cols: cols.optional(),
      pager: z.boolean().optional().describe("Keep the user's pagers instead of `cat`"),
      ssh: z
        .string()
        .regex(
          /^[^\s\p{C}-][^\s\p{C}]*$/u,
          "must be a destination such as user@host, with no space and no dash in front",
        )
        .max(LIMITS.sshDestinationLength)
        .optional()
        .describe("Run on this host, such as user@host, through the system's ssh"),
      container: z
        .string()
        .regex(/^[a-zA-Z\d][\w.-]*$/, "must be the name or id of one container, as `docker ps` shows it")
        .max(LIMITS.containerNameLength)
        .optional()
        .describe("Run in this running Docker container, which is someone else's. It is never stopped or removed"),
      join: id.optional().describe("Share this session's container or ssh connection"),
      box: z.string().min(1).optional().describe("Run in this box, and start it if it is stopped"),
      ...newContainer.shape,
    },
    z.object({
      ok,
      ...sessionInfo.pick({ id: true, pid: true, rows: true, cols: true, shell: true, box: true }).shape,
      notice: z.string().optional().describe("The box had been stopped, so its processes are gone"),
    }),
  ),
  "pty/run": operation(
    "Run a command, until it ends or wants input",
    {
      ...stepOptions,
      command: text.min(1).describe("Shell text of any length"),
      enter: z.boolean().optional().describe("The command opens a shell, as ssh does: later commands go to that one"),
    },
    stepReply,
  ),
  "pty/enter": operation(
    "Hook the shell whose prompt the foreground program shows, so that later commands go to it",
    { id, timeout_ms: stepOptions.timeout_ms, max_bytes: stepOptions.max_bytes },
    stepReply,
  ),
  "pty/send": operation(
    "Type text and Enter to the foreground program, until it ends or wants input again",
    {
      ...stepOptions,
      text,
      enter: z.boolean().optional().describe("Default true"),
      enter_delay_ms: count.max(LIMITS.enterDelayMs).optional(),
      secret: z.boolean().optional().describe("A password: kept out of replies and logs"),
      if_prompt,
    },
    stepReply,
  ),
  "pty/press": operation(
    "Press keys, until the program ends or wants input again",
    {
      ...stepOptions,
      keys: z.array(z.string()).min(1).max(LIMITS.keys).describe("Such as Enter, Down, Ctrl+C, q"),
      if_prompt,
    },
    stepReply,
  ),
  "pty/click": operation(
    "Click a label or a cell, counted from 0",
    { ...stepOptions, text: z.string().min(1).optional(), col: count.optional(), row: count.optional() },
    stepReply,
  ),
  "pty/wait": operation(
    "Type nothing, and wait until the command ends or wants input",
    {
      ...waitOptions.shape,
      handed_back: z.boolean().optional().describe("Wait until no person has the keyboard instead"),
    },
    stepReply,
  ),
  "pty/wait-many": operation(
    "Wait until one or more of several sessions need a decision. The output of the others stays unread",
    {
      ids: z.array(id).min(1).max(LIMITS.awaitedSessions),
      all: z.boolean().optional().describe("Wait for every one"),
      ...waitOptions.omit({ id: true }).shape,
    },
    z.object({
      ok,
      results: z.array(stepReply).describe("In the order of `ids`"),
      errors: z
        .array(z.object({ id: z.string(), code: z.string(), error: z.string(), hint: z.string() }))
        .optional()
        .describe("For those whose wait has failed, as when they were stopped meanwhile"),
      pending: z.array(z.string()).describe("Those of `ids` that are still at work"),
      timed_out: z.boolean().optional(),
    }),
  ),
  "pty/poll": operation(
    "Wait as `wait` does, but read no output, and say only whether the session needs a decision",
    waitOptions.omit({ max_bytes: true, diff: true }).shape,
    z.object({
      ok,
      id: z.string(),
      ready: z.boolean().describe("False at the timeout"),
      reported: z.boolean().describe("Nothing is active, and a step has already told of the last command's end"),
      fresh_shell: z.boolean().optional().describe("The next step will say so"),
    }),
  ),
  "pty/exec": operation(
    "Type a command and Enter, and return at once",
    { id, command: text },
    z.object({ ...here, submitted: ok }),
  ),
  "pty/write": operation("Type input as it is, and return at once", { id, input: text }, z.object(here)),
  "pty/read": operation(
    "Take the raw output since the last read or exec",
    { id, wait_ms: count.max(LIMITS.readWaitMs).optional() },
    z.object({
      ...here,
      output: z.string(),
      blanked,
      bytes: count,
      ...activity,
      exit_code: z.int().nullable(),
      dropped_bytes: count.optional(),
    }),
  ),
  "pty/screen": operation(
    "Read the screen as text",
    {
      id,
      marks: z.boolean().optional().describe("Put «» around highlighted spans"),
      diff: z.boolean().optional().describe("Only the rows that changed since the last screen"),
      styles: z.boolean().optional().describe("Add the spans that have colours or attributes"),
      scrollback: count.optional().describe("Also this many earlier rows"),
    },
    z.object({
      ...here,
      screen: z.string(),
      blanked,
      rows: z.int(),
      cols: z.int(),
      cursor: z.object({ x: count, y: count }),
      ...activity,
      highlights: highlights.optional(),
      changed: changed.optional(),
      styles: z.array(styledSpan).optional(),
    }),
  ),
  "pty/screenshot": operation(
    "Take a picture of the screen",
    {
      id,
      format: z.enum(PICTURE_FORMATS).optional().describe("Default png"),
      scale: z.int().min(1).max(LIMITS.screenshotScale).optional().describe("Times 8x16 pixels for a cell"),
    },
    z.object({
      ...here,
      format: z.enum(PICTURE_FORMATS),
      media_type: z.string(),
      width: count,
      height: count,
      data: z.string().describe("The file, in base64"),
    }),
  ),
  "pty/output": operation(
    "Read a command's whole output, or part of it",
    {
      id,
      command: z.int().min(1).optional().describe("Its command_id. Default: the last"),
      from: z.int().min(1).optional().describe("First line, from 1"),
      to: z.int().min(1).optional().describe("Last line"),
      grep: z.string().optional().describe("Only lines that match this regex"),
      ignore_case: z.boolean().optional(),
      context: count.max(LIMITS.contextLines).optional().describe("Also this many lines around each match"),
      line_numbers: z.boolean().optional().describe("As grep -n: 51:match, 50-context"),
      last_match: count.optional().describe("Only as `next` gives it"),
      head: count.optional(),
      tail: count.optional(),
      max_bytes: z.int().min(1).max(LIMITS.outputPageBytes).optional().describe("Size of one page"),
    },
    z.object({
      ...here,
      output: z.string(),
      blanked,
      total_lines: count,
      dropped: z.boolean().optional().describe("The log no longer holds all of this command's output"),
      next: z
        .object({
          command: z.int(),
          from: z.int(),
          to: z.int().optional(),
          head: z.int().optional(),
          last_match: z.int().optional(),
        })
        .optional()
        .describe("There is more: ask again with these and the same grep, ignore_case, context and line_numbers"),
    }),
  ),
  "pty/history": operation(
    "List a session's commands",
    { id },
    z.object({ ...here, blanked, commands: z.array(commandInfo) }),
  ),
  "pty/signal": operation("Signal the foreground job", { id, signal: z.string().optional() }, z.object(here)),
  "pty/resize": operation(
    "Resize the terminal",
    { id, rows: rows.optional(), cols: cols.optional() },
    z.object({ ...here, rows: z.int(), cols: z.int() }),
  ),
  "pty/forward": operation(
    "Get a loopback address on the server's machine that reaches a port where the session runs",
    {
      id,
      port: port.describe("On the loopback of the session's container, pod or host"),
      local: port.optional().describe("The port of the address. Default: a free one"),
    },
    z.object({
      ...here,
      address: z.string().describe("Such as 127.0.0.1:41234"),
      port,
      local: port,
      hostname: z.string().describe("The server's machine, on which the address works"),
      direct: z.boolean().optional().describe("The session runs on that machine, so this is the port itself"),
      listening: z.boolean().optional().describe("Whether anything listens there now, if that can be seen"),
    }),
  ),
  "pty/unforward": operation("Close the forwards to a port, with their connections", { id, port }, z.object(here)),
  "pty/stop": operation(
    "End a session with all its processes, and the container that was made for it",
    { id },
    stopReply,
  ),
  "pty/purge": operation("Stop a session, and delete its log and its history", { id }, stopReply),
  "pty/close": operation(
    "Close a session's terminal, and leave what was detached from it. If anything was, the session stays listed",
    { id },
    z.object({ ok }),
  ),
  "pty/list": operation(
    "List the sessions",
    { all: z.boolean().optional().describe("Also the stopped ones") },
    z.object({ ok, sessions: z.array(sessionInfo) }),
  ),
  ...BOX_OPERATIONS,
  ...BOX_FILE_OPERATIONS,
  "stream/ticket": operation(
    "Get a short-lived ticket that opens one session's streams and nothing else",
    { id },
    z.object({ ok, id: z.string(), ticket: z.string(), expires_at: z.number() }),
  ),
  "image/build": operation(
    "Build the terminal image",
    {
      tag: word.min(1).optional(),
      args: environment.optional(),
      network: word.optional(),
      caller_env: environment.optional(),
    },
    z.object({ ok, tag: z.string() }),
  ),
  "server/status": operation(
    "Describe the server",
    {},
    z.object({
      ok,
      pid: z.int(),
      url: z.string(),
      sessions: count,
      log: z.string(),
      version: z.string(),
      runtime: z.enum(RUNTIME_KINDS).describe("Where sessions run unless they say otherwise"),
    }),
  ),
  "server/stop": operation(
    "End every session and the server, and stop every box",
    { if_idle: z.boolean().optional().describe("Only if nothing would be lost") },
    z.object({ ok, stopped: z.boolean(), kept: z.array(z.string()).optional().describe("The names of the boxes") }),
  ),
  "server/restart": operation(
    "Make way for another sidecar, which takes over every session",
    {
      proof: z.string().describe("What the caller has written to restart.proof in the state directory"),
      node: word,
      main: word.describe("The new sidecar's entry"),
      env: environment.optional().describe("Default: this sidecar's"),
      if_safe: z.boolean().optional().describe("Only if nothing would be lost"),
    },
    z.object({ ok, restarted: z.boolean() }),
  ),
};

export type OperationName = keyof typeof OPERATIONS;
export type Input<Name extends OperationName> = z.output<(typeof OPERATIONS)[Name]["input"]>;
export type Reply<Name extends OperationName> = z.output<(typeof OPERATIONS)[Name]["reply"]>;

export interface CallOptions {
  signal?: AbortSignal;
  /** Gets the text of a slow image build or pull as it happens. */
  progress?: (text: string) => void;
  attempt?: Attempt;
}

/** Carries out an operation, in this process or over HTTP. */
export type Call = <Name extends OperationName>(
  name: Name,
  input: Input<Name>,
  options?: CallOptions,
) => Promise<Reply<Name>>;
