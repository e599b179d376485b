import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { KIB } from "../../protocol/limits.ts";
import type { CommandInfo } from "../../protocol/operations.ts";
import { whereIs } from "../../protocol/step-text.ts";
import { call } from "../api.ts";
import { Failure } from "../elements.tsx";
import { useLoaded } from "../hooks.ts";

const COMMANDS_AT_ONCE = 50;
const OUTPUT = { lines: 2000, bytes: 1024 * KIB, everyMs: 1000 };

/** A session's commands, latest first. */
export function CommandList({ id, version, isLive }: { id: string; version: string; isLive: boolean }): JSX.Element {
  const [count, setCount] = useState(COMMANDS_AT_ONCE);
  const { value, error } = useLoaded((signal) => call("pty/history", { id }, { signal }), [id, version]);
  const commands = value?.commands ?? [];
  return (
    <section class="commands" aria-label="Commands">
      <h2>Commands</h2>
      <Failure error={error} />
      {value && commands.length === 0 && <p class="muted">Each command will be listed here, with its output.</p>}
      <div class="card">
        {commands
          .slice(-count)
          .reverse()
          .map((command, index) => (
            <Entry
              key={command.id}
              id={id}
              command={command}
              isRunning={isLive && index === 0 && command.duration_ms === null}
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
  id: string;
  command: CommandInfo;
  isRunning: boolean;
}

function Entry(props: EntryProps): JSX.Element {
  const [isOpen, setOpen] = useState(false);
  const { command, exit_code: code, started_at: startedAt, duration_ms: durationMs, shell } = props.command;
  const [style, label] = props.isRunning
    ? ["running", "running"]
    : code === null
      ? ["idle", "ended"]
      : [code === 0 ? "passed" : "failed", `exit ${code}`];
  const shownMs = props.isRunning ? Math.max(0, Date.now() - startedAt) : durationMs;
  return (
    <details onToggle={({ currentTarget }) => setOpen(currentTarget.open)}>
      <summary>
        <code class={isOpen ? "whole" : "clip"}>{command}</code>
        {shell && <small class="muted">{whereIs(shell)}</small>}
        <span class={`badge ${style}`}>{label}</span>
        <small class="duration muted" title={`Started ${new Date(startedAt).toLocaleString()}`}>
          {shownMs !== null && formatDuration(shownMs)}
        </small>
      </summary>
      {isOpen && <Output {...props} />}
    </details>
  );
}

function Output({ id, command, isRunning }: EntryProps): JSX.Element {
  const request = { id, command: command.id, tail: OUTPUT.lines, max_bytes: OUTPUT.bytes };
  const { value, error } = useLoaded(
    (signal) => call("pty/output", request, { signal }),
    [command.id],
    isRunning ? OUTPUT.everyMs : undefined,
  );
  if (!value) return error ? <Failure error={error} /> : <p class="output muted">Loading…</p>;
  return (
    <>
      {(value.total_lines > OUTPUT.lines || value.next) && (
        <p class="output muted">
          This is part of {value.total_lines.toLocaleString()} lines.{" "}
          <code>{`tagent pty output ${id} --command ${command.id}`}</code> prints them all.
        </p>
      )}
      {value.dropped && <p class="output muted">The log no longer holds all of this output.</p>}
      {value.output === "" ? <p class="output muted">No output.</p> : <pre class="output">{value.output}</pre>}
    </>
  );
}

function formatDuration(ms: number): string {
  if (ms < 1000) return `${Math.round(ms)} ms`;
  if (ms < 60_000) return `${(ms / 1000).toFixed(1)} s`;
  const minutes = Math.floor(ms / 60_000);
  return minutes < 60
    ? `${minutes} m ${Math.floor(ms / 1000) % 60} s`
    : `${Math.floor(minutes / 60)} h ${minutes % 60} m`;
}
