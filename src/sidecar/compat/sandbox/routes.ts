import { STATUS_CODES } from "node:http";
import type { FastifyInstance, FastifyReply } from "fastify";
import { isConfined } from "../../../runtime/kinds.ts";
import { SANDBOX_DEFAULTS } from "../../../settings/sandbox.ts";
import { callerGone, requestError } from "../../http.ts";
import type { Services } from "../../services.ts";
import { DirectoryRefused } from "./directories.ts";
import { executeReply, LineStream } from "./replies.ts";
import { commandRequest, executeRequest, pathRequest, ValidationError } from "./requests.ts";
import { Sandbox } from "./sandbox.ts";
import { health, systemInfo } from "./system.ts";

const BASE = "/api/sandboxterminal";
const INVALID_PATH = "The specified path is invalid or inaccessible";
const FAILURE_TITLES: Record<string, string> = {
  [`POST ${BASE}/execute`]: "Command Execution Failed",
  [`GET ${BASE}/workdir`]: "Failed to Get Working Directory",
  [`POST ${BASE}/workdir`]: "Failed to Set Working Directory",
  [`POST ${BASE}/check-command`]: "Safety Check Failed",
  [`GET ${BASE}/system-info`]: "Failed to Get System Information",
};

/** ASP.NET matches a path in any case, and with a slash at its end. Other families' URLs stay as they are. */
export function withSandboxSpelling(url: string): string {
  return url.replace(/^\/api\/sandboxterminal\/[^?]*/i, (path) => path.toLowerCase().replace(/\/$/, ""));
}

export async function sandboxRoutes(app: FastifyInstance, services: Services): Promise<void> {
  const sandbox = new Sandbox(services);
  const { maxTimeout, unknown, workingDirectory } = sandbox.settings;
  for (const setting of unknown) services.log.warn({ setting }, "unknown sandbox setting");
  // A server that nobody set up for this API leaves no directory and starts no container until it is called.
  if (workingDirectory !== SANDBOX_DEFAULTS.workingDirectory && !isConfined(services.settings.runtime)) {
    await sandbox.workingDirectory(new AbortController().signal);
  }

  app.setErrorHandler((error, _request, reply) => {
    const body = problem(error, reply);
    return reply.code(body.status).type("application/problem+json").send(body);
  });

  app.post(`${BASE}/execute`, async ({ body }, reply) => {
    const started = performance.now();
    const outcome = await sandbox.execute(executeRequest(body, maxTimeout), { signal: callerGone(reply) });
    return executeReply(outcome, Math.round(performance.now() - started));
  });

  app.post(`${BASE}/execute/stream`, async ({ body }, reply) => {
    const stream = new LineStream(reply);
    const outcome = await sandbox.execute(executeRequest(body, maxTimeout), {
      signal: callerGone(reply),
      onStart: () => stream.open(),
      onOutput: (channel, text, over) => stream.write(channel, text, over),
    });
    stream.end(outcome);
  });

  app.get(`${BASE}/workdir`, async (_request, reply) => ({
    workingDirectory: await sandbox.workingDirectory(callerGone(reply)),
  }));

  app.post(`${BASE}/workdir`, async ({ body }, reply) => ({
    success: true,
    workingDirectory: await sandbox.changeDirectory(pathRequest(body), callerGone(reply)),
  }));

  app.post(`${BASE}/check-command`, async ({ body }, reply) => {
    const command = commandRequest(body);
    const { safe, ...refusal } = (await sandbox.check(command, callerGone(reply))) ?? { safe: true };
    const message = safe ? "Command is safe to execute" : "Command contains potentially dangerous operations";
    return { isSafe: safe, command, message, ...refusal };
  });

  app.get(`${BASE}/system-info`, (_request, reply) => systemInfo(sandbox, callerGone(reply)));
  app.get(`${BASE}/health`, (_request, reply) => health(sandbox, callerGone(reply)));
}

function problem(error: unknown, reply: FastifyReply): { status: number; [field: string]: unknown } {
  const { method, routeOptions, id } = reply.request;
  const title = FAILURE_TITLES[`${method} ${routeOptions.url}`] ?? "Command Execution Failed";
  if (error instanceof DirectoryRefused) {
    return { title, status: 400, detail: INVALID_PATH, success: false, message: INVALID_PATH, reason: error.message };
  }
  const invalid = (detail: string, errors: object): { status: number; [field: string]: unknown } => ({
    type: "https://tools.ietf.org/html/rfc9110#section-15.5.1",
    title: "One or more validation errors occurred.",
    status: 400,
    detail,
    errors,
    traceId: id,
  });
  if (error instanceof ValidationError) return invalid(error.message, error.errors);
  const { status, message, hint } = requestError(error, reply);
  const detail = `${message.replace(/\.$/, "")}. ${hint}`;
  if ((error as { statusCode?: number }).statusCode === 415) return { title: STATUS_CODES[415], status: 415, detail };
  if (status === 400) return invalid(detail, { $: [message] });
  return status < 500 ? { title: STATUS_CODES[status], status, detail } : { title, status: 500, detail };
}
