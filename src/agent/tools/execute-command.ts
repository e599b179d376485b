import { z } from "zod";
import type { JobResult } from "../../jobs/job.ts";
import type { Settings } from "../../settings/settings.ts";
import type { ToolResult } from "../messages.ts";
import { defineTool, type Tool, type ToolContext } from "../tool.ts";

/** The tool for one command that needs no terminal. `run` carries it out within `limits`. */
export function executeCommandTool(
  limits: Settings["agent"],
  run: (command: string, context: ToolContext) => Promise<JobResult>,
): Tool<{ command: string }> {
  return defineTool({
    name: "executeCommand",
    description:
      "Run one command with /bin/sh -c and get its output. It has no terminal and no input, and keeps no state. " +
      "For anything that prompts, takes long or keeps running, use terminal_run.",
    parameters: z.object({ command: z.string().min(1).describe("The shell command") }),
    needsApproval: true,
    display: ({ command }) => command,
    run: async ({ command }, context) => resultOf(command, await run(command, context), limits),
  });
}

function resultOf(command: string, job: JobResult, limits: Settings["agent"]): ToolResult {
  const { exitCode, stdout, stderr, stoppedBy } = job;
  if (exitCode === 0) return { success: true, output: stdout || stderr || "(no output)" };
  const parts = [
    stderr || `Command failed: ${command}`,
    stdout,
    stoppedBy === "timeout" && `Killed: it timed out after ${limits.timeoutMs / 1000} s.`,
    stoppedBy === "overflow" && `Killed: its output was over the limit of ${limits.outputBytes} bytes.`,
  ].filter((part): part is string => Boolean(part));
  return { success: false, output: parts.reduce((text, part) => `${text}${text.endsWith("\n") ? "" : "\n"}${part}`) };
}
