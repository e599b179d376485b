import { z } from "zod";
import type { Jobs, KeptJob } from "../../../jobs/jobs.ts";
import { logFilePath } from "../../../jobs/log-file.ts";
import { share } from "../../../places/place.ts";
import type { OpenTerminalSettings } from "../../../settings/open-terminal.ts";
import type { UserPlace, Visitor } from "../../users.ts";
import { Refusal } from "./errors.ts";
import { unescapePython } from "./escapes.ts";
import { components } from "./openapi.ts";
import { type Route, route } from "./route.ts";
import { TERMINAL_SIZE } from "./terminal-socket.ts";

const SOURCE = "run_command";
const MAX_WAIT_SECONDS = 300;
const params = { process_id: "The `id` that run_command returned." };

const word = z.string().refine((text) => !text.includes("\0"), "Input should have no NUL character");
const wait = z
  .number()
  .min(0)
  .max(MAX_WAIT_SECONDS)
  .optional()
  .describe("Seconds to wait for the command to end. It returns as soon as it does, and is never killed for time.");
const tail = z.int().min(1).optional().describe("Return only the last this many output entries.");

const execRequest = z
  .object({
    command: word.describe("The shell command. Pipes, chains and redirections work."),
    cwd: word.optional().describe("The directory to run in. Default: the working directory."),
    env: z
      .record(z.string().regex(/^[^=\0]+$/), word)
      .optional()
      .describe("Further environment variables."),
  })
  .register(components, { id: "ExecRequest" });

const inputRequest = z
  .object({ input: z.string().describe("The text to type. End it with \\n for Enter; \\x03 is Ctrl-C, \\x04 Ctrl-D.") })
  .register(components, { id: "InputRequest" });

/** `machine` tells the model where commands run. */
export function runCommand(jobs: Jobs, settings: OpenTerminalSettings, machine: string): Route {
  const description =
    "Run a shell command on a terminal. Give `wait` to get its output and exit code in this call. While its status is " +
    "`running`, follow it with get_process_status, answer it with send_process_input, or end it with kill_process.";
  return route({
    method: "POST",
    url: "/execute",
    tool: {
      id: "run_command",
      summary: "Run a command",
      description: [description, machine, settings.executeDescription].filter(Boolean).join("\n\n"),
    },
    query: z.object({ wait, tail }),
    body: execRequest,
    run: async ({ query, body, visitor, signal }) => {
      let entered: UserPlace | undefined;
      const cwd = (): string | undefined => entered?.absolute(body.cwd ?? ".");
      const job = await jobs
        .start({
          source: SOURCE,
          owner: visitor.user,
          user: visitor.limitedUser,
          command: body.command,
          env: { TERM: settings.term, ...body.env },
          size: TERMINAL_SIZE,
          logFiles: settings,
          signal,
          place: async () => {
            entered = await visitor.enter();
            return share(entered.place);
          },
          prepare: async () => ({ cwd: cwd() }),
        })
        .catch(async (error: unknown) => {
          if (!entered || (await entered.files.stat(cwd() ?? "."))?.type === "directory") throw error;
          throw new Refusal(400, `Working directory not found: ${cwd()}`);
        });
      return report(job, query, settings, signal);
    },
  });
}

export function processTools(jobs: Jobs, settings: OpenTerminalSettings): Route[] {
  const find = ({ user }: Visitor, id: string | undefined): KeptJob => {
    const job = jobs.listKept(SOURCE, user).find((candidate) => candidate.id === id);
    if (!job) throw new Refusal(404, "Process not found");
    return job;
  };
  const list = route({
    method: "GET",
    url: "/execute",
    tool: {
      id: "list_processes",
      summary: "List commands",
      description: "List the commands that are running or ended in the last five minutes, with their ids and status.",
    },
    run: async ({ visitor }) => jobs.listKept(SOURCE, visitor.user).map((job) => summarize(job, settings)),
  });
  const status = route({
    method: "GET",
    url: "/execute/:process_id/status",
    tool: {
      id: "get_process_status",
      summary: "Get a command's status and output",
      description: "Get a command's status, exit code and output. Pass the last `next_offset` to get only what is new.",
      params,
    },
    query: z.object({ wait, offset: z.int().min(0).default(0).describe("Skip this many output entries."), tail }),
    run: async ({ query, params, visitor, signal }) =>
      report(find(visitor, params.process_id), query, settings, signal),
  });
  const input = route({
    method: "POST",
    url: "/execute/:process_id/input",
    tool: {
      id: "send_process_input",
      summary: "Type into a running command",
      description:
        "Type text or keys into a running command. No newline is added. get_process_status shows the answer.",
      params,
    },
    body: inputRequest,
    run: async ({ body, params, visitor }) => {
      const { process } = find(visitor, params.process_id);
      if (!process.write(Buffer.from(unescapePython(body.input)))) throw new Refusal(400, "Process has already exited");
      return { status: "ok" };
    },
  });
  const kill = route({
    method: "DELETE",
    url: "/execute/:process_id",
    tool: {
      id: "kill_process",
      summary: "End a command",
      description: "End a command and all that it started: with SIGTERM, and after three seconds with SIGKILL.",
      params,
    },
    query: z.object({ force: z.boolean().default(false).describe("Send SIGKILL at once.") }),
    run: async ({ query, params, visitor }) => {
      const job = find(visitor, params.process_id);
      await job.kill(!query.force);
      jobs.forget(job);
      return { status: "killed" };
    },
  });
  return [list, status, input, kill];
}

function summarize({ id, command, isOver, process }: KeptJob, settings: OpenTerminalSettings): object {
  const status = !isOver ? "running" : process.wasKilled ? "killed" : "done";
  return { id, command, status, exit_code: isOver ? process.returnCode : null, log_path: logFilePath(settings, id) };
}

async function report(
  job: KeptJob,
  { wait, offset = 0, tail }: { wait?: number; offset?: number; tail?: number },
  settings: OpenTerminalSettings,
  signal: AbortSignal,
): Promise<object> {
  await job.process.attend(job.waitFor("end", wait === undefined ? settings.waitMs : wait * 1000, signal));
  // Taken before the output, so that `done` never comes with some of that missing.
  const summary = summarize(job, settings);
  const { pieces, total } = await job.process.read(offset, tail, signal);
  const output = pieces.map((data) => ({ type: "output", data }));
  return { ...summary, output, truncated: pieces.length < total - offset, next_offset: total };
}
