// The shapes that several operations share, most of them in their replies.
import { z } from "zod";
import { ATTRIBUTES, type StyledSpan } from "./terminal.ts";

export const count = z.int().min(0);
export const port = z.int().min(1).max(65_535);
export const ok = z.literal(true);

const enteredShell = z.object({
  depth: z.int().describe("1 for the first shell that is entered"),
  host: z.string(),
  user: z.string(),
  via: z.string().describe("The command that opened it"),
});
export type EnteredShell = z.output<typeof enteredShell>;
const shell = enteredShell.optional().describe("The entered shell that gets the next command");
const controlled = z.boolean().optional().describe("A person has the keyboard");
export const blanked = z.boolean().optional().describe("The text is not exact: [secret] stands for a password");
/** The fields that begin the reply of every operation on a session's terminal. */
export const here = { ok, shell, controlled };

export const highlights = z.array(z.object({ row: count, col: count, text: z.string() }));

export const commandInfo = z.object({
  id: z.int(),
  command: z.string(),
  cwd: z.string(),
  exit_code: z.int().nullable(),
  started_at: z.number(),
  duration_ms: z.number().nullable(),
  shell: enteredShell.optional().describe("The entered shell in which it ran"),
  by_person: z.boolean().optional().describe("A person who had control typed it"),
});
export type CommandInfo = z.output<typeof commandInfo>;
export const changed = z.array(z.object({ row: count, text: z.string() }));

const colour = z.union([z.string(), z.int()]).optional().describe("Such as red, bright-red, 208 or #ff8700");
export const styledSpan: z.ZodType<StyledSpan> = z.object({
  row: count,
  col: count,
  width: count.describe("In cells"),
  text: z.string(),
  fg: colour,
  bg: colour,
  ...Object.fromEntries(ATTRIBUTES.map((name) => [name, z.boolean().optional()])),
});

export const stepReply = z.object({
  ok,
  id: z.string(),
  name: z.string().optional().describe("The session's name, if it has one"),
  state: z.enum(["done", "input", "running", "exited"]),
  command_id: z.int().nullable(),
  duration_ms: count,
  cwd: z.string(),
  program: z.string(),
  exit_code: z.int().nullable(),
  output: z.string(),
  omitted_lines: count,
  truncated: z.boolean().optional().describe("The budget cut `output`, if only inside a line"),
  blanked,
  hidden_lines: z.array(count).optional().describe("The lines of the text, from 0, that went to a hidden prompt"),
  prompt: z.string().optional(),
  secret: z.boolean().optional(),
  fullscreen: z.boolean().optional(),
  screen: z.string().optional(),
  marked_screen: z.string().optional().describe("The program's own rows, with «» around the highlights"),
  highlights: highlights.optional(),
  changed: changed.optional().describe("With `diff`. `screen` and `marked_screen` then hold these rows, numbered"),
  cursor: z.object({ x: count, y: count }).optional().describe("With `diff`, unless it is hidden"),
  matched: z.string().optional(),
  unsent: count.optional().describe("Lines or keys that the program never got, as it stopped reading"),
  ignored: z.boolean().optional().describe("A menu did not take the text, so Enter was not pressed"),
  previous: z
    .object({ command_id: z.int(), command: z.string(), exit_code: z.int().nullable() })
    .optional()
    .describe("An earlier command whose end no step had reported"),
  fresh_shell: z
    .boolean()
    .optional()
    .describe("Said once: a restart, a lost link or a restore has ended the earlier shell"),
  kept_only: z.array(z.string()).optional().describe("With `fresh_shell` in a new pod: the directories that were kept"),
  no_exit_code: z
    .enum(["comment", "not_run", "not_reported"])
    .optional()
    .describe("Why a command that is done has none: it was a comment, the shell refused it, or the shell gave no code"),
  shell_restarted: z
    .boolean()
    .optional()
    .describe("A failure under `set -e` made the shell start again, with its directory and variables"),
  out_of_memory: z
    .boolean()
    .optional()
    .describe(
      "After a failure in a box: the kernel has killed a process for lack of memory. `--memory` raises the limit",
    ),
  shell,
  shell_ended: z.boolean().optional().describe("An entered shell has ended; `exit_code` is that of its `via`"),
  can_enter: z.boolean().optional().describe("The prompt seems to be a shell's, which `enter` would hook"),
  not_answering: z
    .boolean()
    .optional()
    .describe("The session's machine is silent, so this is only what was last known"),
  controlled,
  commands: z
    .array(commandInfo)
    .optional()
    .describe("For `handed_back`: what people have run since the last such reply"),
  evidence: z.enum(["mark", "kernel", "quiet", "exit", "match", "timeout", "handed_back", "listening"]),
  ports: z.array(port).optional().describe("With `listening`: the ports that the command has opened and printed"),
  doing: z
    .string()
    .optional()
    .describe("With `running`, for a reader: such as `computing` or `listening on port 3000`"),
});
export type StepReply = z.output<typeof stepReply>;

export const stopReply = z.object({
  ok,
  killed: z
    .array(z.object({ pid: z.int(), name: z.string() }))
    .optional()
    .describe("The processes that still ran, besides the session's own program"),
  warning: z.string().optional().describe("Its machine was out of reach"),
});
export type StopReply = z.output<typeof stopReply>;

export const activity = { app_active: z.boolean(), active_command: z.string().optional(), exited: z.boolean() };

export const sessionInfo = z.object({
  id: z.string(),
  pid: z.int(),
  shell: z.string(),
  cwd: z.string(),
  rows: z.int(),
  cols: z.int(),
  started_at: z.number(),
  last_activity: z.number(),
  ...activity,
  exit_code: z.int().nullable(),
  name: z.string().optional(),
  entered: shell,
  controlled,
  box: z.string().optional().describe("The box that it runs in"),
  container: z.string().optional(),
  image: z.string().optional(),
  foreign_container: z.string().optional().describe("The container's name, if it is someone else's"),
  ssh: z.string().optional().describe("The destination, if it runs on another host"),
  forwards: z
    .array(z.object({ port, address: z.string() }))
    .optional()
    .describe("The open forwards"),
  recovery: z
    .enum(["fresh_shell", "pending", "lost"])
    .optional()
    .describe("After a restart of the server: restored and not yet used, waiting for its engine, or gone"),
  lost_reason: z.string().optional().describe("Why it was lost, unless its server simply ended"),
  state: z
    .enum(["idle", "running", "input", "exited", "stopped", "lost"])
    .describe("`lost` has no terminal, for good or until its place is back: see `recovery`"),
  prompt: z.string().optional().describe("For `input`, as in a step's reply"),
  secret: z.boolean().optional().describe("For `input`: the answer is hidden or masked"),
  fullscreen: z.boolean().optional().describe("For `input`: what waits is a full-screen program"),
  live_cwd: z
    .string()
    .optional()
    .describe("The directory now, while the session is live; `cwd` is the one that it started in"),
  last_exit_code: z.int().nullable().describe("Of the last command that has ended"),
});
export type SessionInfo = z.output<typeof sessionInfo>;
