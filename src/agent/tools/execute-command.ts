import { z } from "zod";
import type { JobResult } from "../../jobs/job.ts";
import type { Settings } from "../../settings/settings.ts";
import type { ToolResult } from "../messages.ts";
import { CANCELLED_WHILE_RUNNING, defineTool, type Tool, type ToolContext } from "../tool.ts";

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
    reportsCancellation: true,
    display: ({ command }) => command,
    run: async ({ command }, context) => resultOf(command, await run(command, context), limits),
  });
}

function resultOf(command: string, job: JobResult, limits: Settings["agent"]): ToolResult {
  const { exitCode, stdout, stderr, stoppedBy } = job;
  if (exitCode === 0) return { success: true, output: joinLines(stdout, stderr) || "(no output)" };
  if (stoppedBy === "cancellation") {
    const text = joinLines(stdout, stderr);
    return { success: false, output: joinLines(text, CANCELLED_WHILE_RUNNING), shown: { state: "stopped", text } };
  }
  const output = joinLines(
    stderr || `Command failed: ${command}`,
    stdout,
    stoppedBy === "timeout" && `Killed: it timed out after ${limits.timeoutMs / 1000} s.`,
    stoppedBy === "overflow" && `Killed: its output was over the limit of ${limits.outputBytes} bytes.`,
  );
  return { success: false, output, shown: { state: "failed", exit_code: exitCode ?? undefined } };
}

/** Joins the parts that are not empty, so that each begins on a new line. */
function joinLines(...parts: (string | false)[]): string {
  return parts.reduce<string>((text, part) => (part ? text.replace(/(?<=[^\n])$/, "\n") + part : text), "");
}
