import type { Jobs } from "../../../jobs/jobs.ts";
import { type Hold, share } from "../../../places/place.ts";
import { KIB } from "../../../protocol/limits.ts";
import type { OpenTerminalSettings } from "../../../settings/open-terminal.ts";
import { type Route, route } from "./route.ts";

/** Prints `name=value` lines. */
const SURVEY = `echo "os=$(uname -s)
kernel=$(uname -r)
arch=$(uname -m)
hostname=$(uname -n)
user=$(id -un)
shell=\${SHELL:-/bin/sh}
python_version=$(python3 -V | cut -d' ' -f2)"`;
const SURVEY_MS = 10_000;

const DEFAULT_PROMPT = `You have a computer: {{os}} {{kernel}} ({{arch}}), host {{hostname}}, as the user {{user}}, \
with the shell {{shell}}. Python: {{python_version}}. Your home directory is {{home}}.

Use the tools to run commands and to read, search and change files, rather than guessing or asking the user to. \
Give run_command a \`wait\` to get its result in one call. \
Before you finish, show the user each file that you made for them with display_file: a link in your reply would not work.`;

export function discovery(jobs: Jobs, { hasSystemPrompt, systemPrompt, info }: OpenTerminalSettings): Route[] {
  const system = route({
    method: "GET",
    url: "/system",
    run: async ({ visitor, signal }) => {
      const facts = await survey(jobs, (await visitor.enter()).place, signal);
      const expand = (match: string, name: string): string => facts.get(name) ?? match;
      const prompt = (systemPrompt ?? DEFAULT_PROMPT).replace(/\{\{\s*(\w+)\s*\}\}/g, expand);
      return { prompt: info && !systemPrompt ? `${prompt}\n\n${info}` : prompt };
    },
  });
  const getInfo = route({
    method: "GET",
    url: "/info",
    tool: {
      id: "get_info",
      summary: "Learn about this environment",
      description: "Get the operator's notes on this machine: what is installed, and how it is meant to be used.",
    },
    run: async () => ({ info }),
  });
  return [...(hasSystemPrompt ? [system] : []), ...(info ? [getInfo] : [])];
}

async function survey(jobs: Jobs, hold: Hold, signal: AbortSignal): Promise<Map<string, string>> {
  const limits = { timeoutMs: SURVEY_MS, maxOutputBytes: 4 * KIB, signal };
  const { stdout } = await jobs.run({
    source: "system",
    policy: "own script",
    command: SURVEY,
    cwd: "/",
    place: () => share(hold),
    ...limits,
  });
  const lines = [...stdout.matchAll(/^(\w+)=(.*)$/gm)];
  return new Map(lines.map(([, name = "", value]) => [name, value || "none"])).set("home", hold.runtime.cwd);
}
