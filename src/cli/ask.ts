import { constants } from "node:os";
import { createInterface } from "node:readline";
import { stripVTControlCharacters } from "node:util";
import { ChatAgent } from "../agent/chat-agent.ts";
import { resolveEndpoint } from "../agent/model/endpoint.ts";
import type { Approve } from "../agent/tool-call.ts";
import type { Caller } from "../client/caller.ts";
import { StateDirectory } from "../client/state.ts";
import type { AgentEvent } from "../protocol/chat.ts";
import { TagentError } from "../protocol/errors.ts";
import { kindFor } from "../runtime/kinds.ts";
import { withoutOwnKeys } from "../settings/environment.ts";
import { loadProjectSettings } from "../settings/project.ts";
import type { Settings } from "../settings/settings.ts";
import { Workspace } from "../sidecar/chat/workspace.ts";
import { embed } from "../sidecar/embedded.ts";
import { type Context, type JsonFlag, print } from "./context.ts";
import { chosenKind, type KindFlags } from "./kind-flags.ts";

const SIGNALS = ["SIGINT", "SIGTERM", "SIGHUP"] as const;
const LAST_OUTPUT_MS = 500;
/** The only variables that `ask` takes from a project's `.env`. */
const MODEL_VARIABLES = /^(TAGENT_LLM_|OPENROUTER_(API_KEY|MODEL)$)/;

export interface AskFlags extends JsonFlag, KindFlags {
  yes?: boolean;
  image?: string;
  model?: string;
  conversation?: string;
  maxRounds?: number;
  timeout?: number;
}

/** Runs the chat agent in this process, so that nothing of a running sidecar's directory or settings applies. */
export async function ask(instruction: string, flags: AskFlags, context: Context): Promise<void> {
  const local = await context.local();
  const { env, cwd } = local;
  const tell = (line: string): void => context.err(`${line}\n`);
  const project = await loadProjectSettings(local, {
    only: MODEL_VARIABLES,
    remedy: "To use that, set it in your environment or in config.toml",
    report: { info: tell, warn: tell },
  });
  const settings = withFlags(project.settings, flags);
  const agent = new ChatAgent({
    endpoint: resolveEndpoint(settings.llm, project.settingsEnv),
    directory: new StateDirectory(settings.home).conversationsPath,
    maxRounds: flags.maxRounds ?? settings.agent.maxRounds,
    contextBytes: settings.agent.contextBytes,
    onWarning: (message) => context.err(`${message}\n`),
  });
  const stop = new AbortController();
  for (const signal of SIGNALS) process.once(signal, () => stop.abort(signal));
  try {
    const reply = await inWorkspace({ settings, env, cwd }, ({ tools, isConfined }) =>
      agent.send(instruction, {
        tools,
        conversation: flags.conversation ?? null,
        model: flags.model,
        signal: stop.signal,
        approve: flags.yes || isConfined ? undefined : approver(local.stdin, stop),
        onEvent: transcript(flags.json ? context.err : (text) => void context.out(text)),
      }),
    );
    if (flags.json) await print(context, flags, { ok: true, ...reply });
    if (reply.stop === "round_limit") {
      throw new TagentError("limit_reached", "The model was not finished at the round limit", "Raise --max-rounds.");
    }
  } catch (error) {
    const signal = SIGNALS.find((name) => name === stop.signal.reason);
    if (!signal) throw stop.signal.reason ?? error;
    context.exitCode = 128 + constants.signals[signal];
    // Exit explicitly: a pause before retrying the model would keep this process alive for up to a minute.
    setTimeout(() => process.exit(), LAST_OUTPUT_MS).unref();
  }
}

function withFlags(settings: Settings, { image, timeout, ...flags }: AskFlags): Settings {
  return {
    ...settings,
    runtime: kindFor({ runtime: chosenKind(flags), image }, settings.runtime),
    image: image ?? settings.image,
    agent: { ...settings.agent, timeoutMs: timeout ?? settings.agent.timeoutMs },
  };
}

async function inWorkspace<Result>(caller: Caller, work: (workspace: Workspace) => Promise<Result>): Promise<Result> {
  const { services, close } = await embed({ ...caller, settings: { ...caller.settings, redisUrl: undefined } });
  const pool = services.places.pool("ask", { defaults: { callerEnv: withoutOwnKeys(caller.env) } });
  const workspace = new Workspace(services, pool, "ask");
  try {
    return await work(workspace);
  } finally {
    await workspace.remove().finally(close);
  }
}

function approver(stdin: NodeJS.ReadStream, stop: AbortController): Approve {
  return (call, signal) => {
    if (!stdin.isTTY) {
      const hint = "Pass --yes to run commands without being asked, or --docker to run them in a container.";
      stop.abort(new TagentError("forbidden", "The command was not run: there is no terminal to ask on", hint));
      return false;
    }
    // The terminal stays in line mode, so Ctrl+C is a signal as everywhere else.
    const lines = createInterface({ input: stdin, terminal: false, signal });
    // With the transcript sent elsewhere, the question must still say what it is about.
    process.stderr.write(`${process.stdout.isTTY ? "" : `${visible(call.display)}\n`}Run it? [y/N] `);
    return new Promise<boolean>((resolve) => {
      if (stdin.readableEnded) resolve(false);
      lines.once("line", (line) => resolve(/^y(es)?$/i.test(line.trim()))).once("close", () => resolve(false));
    }).finally(() => lines.close());
  };
}

/** Shows each call as it runs. */
function transcript(write: (text: string) => void): (event: AgentEvent) => void {
  /** The end of the current call's live output. */
  let last = "";
  let streams = false;
  const line = (text: string): void => write(text.endsWith("\n") ? text : `${text}\n`);
  const plain = (text: string): string => visible(stripVTControlCharacters(text).replace(/\r\n?/g, "\n"));
  return (event) => {
    if (event.type === "text") line(plain(event.text));
    if (event.type === "call") {
      [last, streams] = ["", event.tool === "executeCommand"];
      line(`$ ${visible(event.display)}`);
    }
    if (event.type === "output") {
      last = plain(event.text) || last;
      write(plain(event.text));
    }
    if (event.type === "result") {
      if (last !== "" && !last.endsWith("\n")) write("\n");
      if (last === "" || !streams) line(plain(event.output));
      else if (!event.success) line(`[${/^Killed: .*$/m.exec(event.output.slice(-200))?.[0] ?? "failed"}]`);
    }
  };
}

/** Escapes control characters: a model's text must not move the cursor or reverse text to hide what is approved. */
function visible(text: string): string {
  return text.replace(
    /[^\P{Cc}\n\t]|\p{Bidi_Control}/gu,
    (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, "0")}`,
  );
}
