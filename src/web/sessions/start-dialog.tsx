import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { LIMITS } from "../../protocol/limits.ts";
import type { Input } from "../../protocol/operations.ts";
import { DEFAULT_IMAGE, RUNTIME_KINDS, RUNTIMES, type RuntimeKind } from "../../protocol/terminal.ts";
import { isConfined } from "../../runtime/kinds.ts";
import { call } from "../api.ts";
import { Dialog, Failure } from "../elements.tsx";
import { useAction } from "../hooks.ts";

const PLAIN_WORDS = /^(?:~\/)?[\p{L}\d_./+-]+(?: +[\p{L}\d_./+=:,@%-]+)*$/u;

export function StartDialog({ onClose, onStarted }: { onClose(): void; onStarted(id: string): void }): JSX.Element {
  const action = useAction();
  const [runtime, setRuntime] = useState<RuntimeKind>();
  const submit = (event: Event): void => {
    event.preventDefault();
    const form = new FormData(event.target as HTMLFormElement);
    const field = (name: string): string | undefined => String(form.get(name) ?? "").trim() || undefined;
    const request = {
      name: field("name"),
      ...programOf(field("command")),
      cwd: field("cwd"),
      image: field("image"),
      ssh: field("ssh"),
      runtime,
    };
    action.run(async () => onStarted((await call("pty/start", request)).id));
  };
  return (
    <Dialog title="New session" onClose={onClose}>
      <form onSubmit={submit}>
        <Field label="Name" name="name" placeholder="Optional" maxLength={LIMITS.nameLength} />
        <Field label="Shell or program" name="command" placeholder="The default shell, or such as htop -d 5" />
        <Field label="Directory" name="cwd" placeholder="The default directory, or such as ~/project" />
        <label>
          Runtime
          <select
            onChange={({ currentTarget }) => setRuntime(RUNTIME_KINDS.find((kind) => kind === currentTarget.value))}
          >
            <option value="">The server's default</option>
            {RUNTIME_KINDS.map((kind) => (
              <option key={kind} value={kind}>
                {RUNTIMES[kind].place.replace(/^./, (first) => first.toUpperCase())}
              </option>
            ))}
          </select>
        </label>
        {isConfined(runtime) && <Field label="Image" name="image" placeholder={DEFAULT_IMAGE} />}
        {runtime === undefined && (
          <Field label="Host, through ssh" name="ssh" placeholder="Optional, such as user@host" />
        )}
        <Failure error={action.error} />
        <div class="actions">
          <button type="button" onClick={onClose}>
            Cancel
          </button>
          <button type="submit" class="primary" disabled={action.isBusy}>
            {action.isBusy ? "Starting…" : "Start"}
          </button>
        </div>
      </form>
    </Dialog>
  );
}

/** Plain words are run as a program and its arguments. A command with quotes, variables or pipes is given to `sh`. */
function programOf(command: string | undefined): Pick<Input<"pty/start">, "shell" | "args"> {
  if (command === undefined) return {};
  if (!PLAIN_WORDS.test(command)) return { shell: "sh", args: ["-c", command] };
  const [shell, ...args] = command.split(/ +/);
  return { shell, args };
}

function Field({
  label,
  ...input
}: {
  label: string;
  name: string;
  placeholder: string;
  maxLength?: number;
}): JSX.Element {
  return (
    <label>
      {label}
      <input {...input} autocomplete="off" autocapitalize="off" spellcheck={false} />
    </label>
  );
}
