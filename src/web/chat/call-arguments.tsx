import type { JSX } from "preact";
import { parseObject } from "../../protocol/attempt.ts";

/** The arguments that say the most about a call. A call has at most one of them. */
const MAIN_ARGUMENTS = ["command", "text", "keys"];
/** Controls, and characters that hide or reorder text: what a person approves must be what they see. */
const UNSEEN = /(?![\n\t])[\p{Cc}\p{Cf}]/gu;

/** Every argument is shown, since any of them may change what the call does. */
export function CallArguments({ json }: { json: string }): JSX.Element {
  const given = Object.entries(parseObject(json.trim() || "{}") ?? { command: json }).filter(
    ([, value]) => value !== null,
  );
  const main = given.find(([name, value]) => MAIN_ARGUMENTS.includes(name) && value !== "");
  const others = given.filter((argument) => argument !== main);
  return (
    <div class="arguments">
      {main && <code class="whole">{visible(wordsOf(main[1]))}</code>}
      {others.length > 0 && (
        <dl>
          {others.map(([name, value]) => (
            <div key={name}>
              <dt class="muted">{visible(name === "id" ? "session" : name)}</dt>
              <dd class="whole">{visible(wordsOf(value)) || '""'}</dd>
            </div>
          ))}
        </dl>
      )}
    </div>
  );
}

function wordsOf(value: unknown): string {
  if (typeof value !== "object" || value === null) return String(value);
  const word = (part: unknown): string =>
    typeof part === "string" && /^[^\s"]+$/.test(part) ? part : JSON.stringify(part);
  const words = Array.isArray(value)
    ? value.map(word)
    : Object.entries(value).map(([key, part]) => `${key}=${word(part)}`);
  return words.join(" ");
}

function visible(text: string): string {
  return text.replace(UNSEEN, (unseen) => `\\u{${unseen.codePointAt(0)?.toString(16)}}`);
}
