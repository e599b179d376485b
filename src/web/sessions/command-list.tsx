import type { JSX } from "preact";
import { useState } from "preact/hooks";
import type { SessionOverview } from "../../protocol/page.ts";
import type { CommandInfo } from "../../protocol/replies.ts";
import { whereIs } from "../../protocol/step-text.ts";
import { call } from "../api.ts";
import { Failure } from "../elements.tsx";
import { useLoaded } from "../hooks.ts";
import { CommandOutput } from "./command-output.tsx";
import { titleOf } from "./state.tsx";

const COMMANDS_AT_ONCE = 50;

/** A session's commands, latest first. */
export function CommandList({ session }: { session: SessionOverview }): JSX.Element {
  const { id, history_version: version, exited } = session;
  const [count, setCount] = useState(COMMANDS_AT_ONCE);
  const { value, error } = useLoaded((signal) => call("pty/history", { id }, { signal }), [id, version]);
  const commands = value?.commands ?? [];
  return (
    <section class="commands" aria-label="Commands">
      <h2>Commands</h2>
      {session.state !== "unknown" && <Failure error={error} />}
      {value && commands.length === 0 && (
        <p class="muted">{exited ? "It ran no command." : "Each command will be listed here, with its output."}</p>
      )}
      <div class="card">
        {commands
          .slice(-count)
          .reverse()
          .map((command, index) => (
            <Entry
              key={command.id}
              session={session}
              command={command}
              isRunning={!exited && index === 0 && command.duration_ms === null}
            />
          ))}
      </div>
      {commands.length > count && (
        <button type="button" onClick={() => setCount(count + COMMANDS_AT_ONCE)}>
          Show earlier commands
        </button>
      )}
    </section>
  );
}

interface EntryProps {
  session: SessionOverview;
  command: CommandInfo;
  isRunning: boolean;
}

function Entry({ session, command: info, isRunning }: EntryProps): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  const { command, started_at: startedAt, duration_ms: durationMs, shell } = info;
  const [style, label] = outcomeOf({ session, command: info, isRunning });
  const shownMs = label === "running" ? Math.max(0, Date.now() - startedAt) : durationMs;
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <code class={isOpen ? "whole" : "clip"}>{command}</code>
        {info.by_person && <small class="muted">by a person</small>}
        {shell && <small class="muted">{whereIs(shell)}</small>}
        <span class={`badge ${style}`}>{label}</span>
        <small class="duration muted" title={`Started ${new Date(startedAt).toLocaleString()}`}>
          {shownMs !== null && formatDuration(shownMs)}
        </small>
      </summary>
      {isOpen && (
        <CommandOutput
          id={session.id}
          command={info.id}
          isRunning={isRunning}
          fileName={`${titleOf(session)}-${info.id}.txt`}
        />
      )}
    </details>
  );
}

function outcomeOf({ session, command, isRunning }: EntryProps): [style: string, label: string] {
  const { exit_code: code, duration_ms: durationMs } = command;
  if (code !== null) return [code === 0 ? "passed" : "failed", `exit ${code}`];
  if (durationMs !== null || session.exited) return ["idle", "ended"];
  if (session.state === "unknown") return ["idle", "unknown"];
  // An earlier command that has not ended is one that opened an entered shell.
  return isRunning ? ["running", "running"] : ["idle", session.entered ? "open" : "ended"];
}

function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60_000);
  return minutes < 60
    ? `${minutes} m ${Math.floor(ms / 1000) % 60} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} m`;
}
