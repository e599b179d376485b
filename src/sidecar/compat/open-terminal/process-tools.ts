import { isDeepStrictEqual } from "node:util";
import { z } from "zod";
import type { Jobs, KeptJob } from "../../../jobs/jobs.ts";
import { logFilePath } from "../../../jobs/log-file.ts";
import { share } from "../../../places/place.ts";
import type { Party } from "../../../protocol/party.ts";
import type { OpenTerminalSettings } from "../../../settings/open-terminal.ts";
import { userSubject } from "../../replicas/homes.ts";
import type { Services } from "../../services.ts";
import type { UserPlace, Users, Visitor } from "../../users.ts";
import { Refusal } from "./errors.ts";
import { unescapePython } from "./escapes.ts";
import { components } from "./openapi.ts";
import { type Route, route, userOfSocket } from "./route.ts";
import { CLOSE, type Peer } from "./sockets.ts";
import { TERMINAL_SIZE } from "./terminal-socket.ts";
import { validateAsFastApi } from "./validation.ts";

const SOURCE = "run_command";
const MAX_WAIT_SECONDS = 300;
const MAX_STREAMED_ENTRIES = 1000;
const params = { process_id: "The `id` that run_command returned." };

interface Summary {
  id: string;
  command: string;
  cwd: string;
  status: "running" | "killed" | "done";
  exit_code: number | null;
  log_path: string;
}

const word = z.string().refine((text) => !text.includes("\0"), "Input should have no NUL character");
export const waitSeconds = z.number().min(0).max(MAX_WAIT_SECONDS).optional();
const wait = waitSeconds.describe(
  "Seconds to wait for the command to end. It returns as soon as it does, and is never killed for time.",
);
const offset = z.int().min(0).default(0).describe("Skip this many output entries.");
const tail = z.int().min(1).optional().describe("Return only the last this many output entries.");

const streamQuery = z.object({ offset, tail: z.int().min(1).max(MAX_STREAMED_ENTRIES).default(MAX_STREAMED_ENTRIES) });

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
          party: visitor.party,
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

export function processTools({ jobs, cluster }: Services, users: Users, settings: OpenTerminalSettings): Route[] {
  const lookUp = (named: Partial<Party>, id: string | undefined): KeptJob | undefined =>
    jobs.listKept(SOURCE, named).find((candidate) => candidate.id === id);
  const find = ({ named }: Visitor, id: string | undefined): KeptJob => {
    const job = lookUp(named, id);
    if (!job) throw new Refusal(404, "Process not found");
    return job;
  };
  const namedBy = ({ request, chat }: Peer): Partial<Party> =>
    users.narrow({ user: userOfSocket(request, users), chat });
  const streamList = async (peer: Peer): Promise<void> => {
    const named = namedBy(peer);
    // The user may have been given another replica since the socket opened. On this close code, Open WebUI polls
    // instead.
    const home = (await cluster?.replicas?.find(userSubject(named.user))) ?? "here";
    if (home !== "here") return peer.close(CLOSE.elsewhere);
    let told: object[] | undefined;
    for await (const kept of jobs.followKept(SOURCE, named, peer.gone)) {
      const summaries = kept.map((job) => summarize(job, settings));
      if (!isDeepStrictEqual(summaries, told)) await peer.send(summaries);
      told = summaries;
    }
  };
  const streamOutput = async (peer: Peer): Promise<void> => {
    const job = lookUp(namedBy(peer), (peer.request.params as { process_id: string }).process_id);
    if (!job) return peer.close(CLOSE.notFound, "Process not found");
    let { offset, tail } = validateAsFastApi(streamQuery, peer.request.query, "query");
    for (;;) {
      const reply = await report(job, { wait: 0, offset, tail }, settings, peer.gone);
      await peer.send(reply);
      if (reply.status !== "running") return peer.close(CLOSE.ended);
      offset = reply.next_offset;
      if (!(await job.process.awaitPieces(offset, peer.gone)))
        await job.waitFor("end", Number.POSITIVE_INFINITY, peer.gone);
    }
  };
  const list = route({
    method: "GET",
    url: "/execute",
    tool: {
      id: "list_processes",
      summary: "List commands",
      description:
        "List this chat's commands that are running or ended in the last five minutes, with their ids and status.",
    },
    run: async ({ visitor }) => jobs.listKept(SOURCE, visitor.named).map((job) => summarize(job, settings)),
    socket: { serve: streamList },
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
    query: z.object({ wait, offset, tail }),
    run: async ({ query, params, visitor, signal }) =>
      report(find(visitor, params.process_id), query, settings, signal),
    socket: { check: ({ query }) => void validateAsFastApi(streamQuery, query, "query"), serve: streamOutput },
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
      if (!(await process.write(Buffer.from(unescapePython(body.input)))))
        throw new Refusal(400, "Process has already exited");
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
      await find(visitor, params.process_id).kill(!query.force);
      return { status: "killed" };
    },
  });
  return [list, status, input, kill];
}

function summarize({ id, command, isOver, process }: KeptJob, settings: OpenTerminalSettings): Summary {
  const status = !isOver ? "running" : process.wasKilled ? "killed" : "done";
  const exit_code = isOver ? process.returnCode : null;
  return { id, command, cwd: process.cwd, status, exit_code, log_path: logFilePath(settings, id) };
}

async function report(
  job: KeptJob,
  { wait, offset = 0, tail }: { wait?: number; offset?: number; tail?: number },
  settings: OpenTerminalSettings,
  signal: AbortSignal,
): Promise<Summary & { output: object[]; truncated: boolean; next_offset: number }> {
  await job.process.attend(job.waitFor("end", wait === undefined ? settings.waitMs : wait * 1000, signal));
  // Take the summary before the output, so that `done` never comes with some output missing.
  const summary = summarize(job, settings);
  const { pieces, total } = await job.process.read(offset, tail, signal);
  const output = pieces.map((data) => ({ type: "output", data }));
  return { ...summary, output, truncated: pieces.length < total - offset, next_offset: total };
}
