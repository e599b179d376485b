import type { JSX } from "preact";
import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import { Failure } from "../elements.tsx";
import { CONNECTING, RemoteScreen, type ScreenStatus } from "./remote-screen.ts";

const EXTRA_KEYS = { Esc: "\x1b", Tab: "\t", "^C": "\x03", "←": "\x1b[D", "↓": "\x1b[B", "↑": "\x1b[A", "→": "\x1b[C" };

export function LiveTerminal({ id, needsInput }: { id: string; needsInput: boolean }): JSX.Element {
  const frame = useRef<HTMLDivElement>(null);
  const button = useRef<HTMLButtonElement>(null);
  const screen = useRef<RemoteScreen | undefined>(undefined);
  const [status, setStatus] = useState(CONNECTING);
  const isMine = status.controller === "you";
  useLayoutEffect(() => {
    if (frame.current) screen.current = new RemoteScreen(id, frame.current, setStatus);
    return () => screen.current?.dispose();
  }, [id]);
  useEffect(() => {
    if (!isMine && frame.current?.contains(document.activeElement)) button.current?.focus();
  }, [isMine]);

  return (
    <>
      <section
        class={`live ${isMine ? "mine" : needsInput || status.hasLostControl ? "input" : ""}`}
        aria-label="Terminal"
      >
        <div class="live-bar">
          <span role="status">{describe(status, needsInput)}</span>
          {status.connection !== "ended" && (
            <button
              ref={button}
              type="button"
              disabled={status.connection !== "live" || status.controller === "another"}
              onClick={() => screen.current?.send({ type: isMine ? "release" : "take" })}
            >
              {isMine ? "Hand back" : "Take control"}
            </button>
          )}
        </div>
        <div class="screen" ref={frame} />
        {isMine && (
          <div class="extra-keys">
            {Object.entries(EXTRA_KEYS).map(([label, sequence]) => (
              <button key={label} type="button" onClick={() => screen.current?.press(sequence)}>
                {label}
              </button>
            ))}
          </div>
        )}
      </section>
      <Failure error={status.error} />
    </>
  );
}

function describe({ connection, controller, hasLostControl }: ScreenStatus, needsInput: boolean): string {
  if (connection === "connecting") return "Connecting…";
  if (connection === "lost") return "The connection was lost. Reconnecting…";
  if (connection === "ended") return "The session has ended.";
  if (controller === "you") return "You have control, and nobody else can type. Ctrl+] hands it back.";
  if (controller === "another") return "Another person has control.";
  if (hasLostControl) return "Your control ended when the connection was lost. Take it again to type.";
  return needsInput ? "Waiting for input. Take control to answer." : "Watching, read-only.";
}
