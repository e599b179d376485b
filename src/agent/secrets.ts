// A password that the model types has usually come from somewhere else in the conversation: the user's message, or a
// command's output. So it is hidden wherever it stands, in all that is stored or shown. Only the model goes on seeing
// it, and only until the message has been answered.
import { attempt } from "../protocol/attempt.ts";
import { BLANK } from "../protocol/blanking.ts";
import { Redactor } from "../pty/redactor.ts";
import { type AssistantMessage, parseArguments, type StoredMessage, type ToolCall } from "./messages.ts";
import type { Tool } from "./tool.ts";

/** The secrets of the calls that are made for one message. */
export class Secrets {
  /** Each call's secret argument. It is hidden in that call even if it is too short to search for elsewhere. */
  readonly #ofCalls = new Map<ToolCall, { argument: string; secret: string }>();
  /** Texts that turned out to be secrets only when they were typed. */
  readonly #found = new Set<string>();
  #redactor = new Redactor();

  get isEmpty(): boolean {
    return this.#ofCalls.size + this.#found.size === 0;
  }

  add(secret: string): void {
    this.#found.add(secret);
    this.#redactor.add(secret);
  }

  /** Asks the call's tool again for the call's secret, then remembers and returns it. The call may be invalid. */
  async learn(call: ToolCall, tools: readonly Tool[]): Promise<string | undefined> {
    const sent = attempt(() => parseArguments(call.function.arguments)) ?? {};
    const tool = tools.find(({ name }) => name === call.function.name);
    const argument = await (async () => tool?.secretArgument?.(sent))().catch(() => undefined);
    if (argument === undefined || sent[argument] === undefined) this.#ofCalls.delete(call);
    else this.#ofCalls.set(call, { argument, secret: textOf(sent[argument]) });
    this.#redactor = new Redactor();
    for (const secret of this.#found) this.#redactor.add(secret);
    for (const { secret } of this.#ofCalls.values()) this.#redactor.add(secret);
    return this.#ofCalls.get(call)?.secret;
  }

  /** The call's arguments, with only its own secret hidden. */
  argumentsOf(call: ToolCall): string {
    const { argument } = this.#ofCalls.get(call) ?? {};
    const text = call.function.arguments;
    return argument === undefined ? text : JSON.stringify({ ...parseArguments(text), [argument]: BLANK });
  }

  hide(text: string): string {
    if (this.isEmpty) return text;
    // Skip the existing `[secret]` placeholders, or the password "secret" would be found in them.
    const hideIn = (part: string): string =>
      Buffer.concat([this.#redactor.push(Buffer.from(part)), this.#redactor.flush()]).toString();
    return text.split(BLANK).map(hideIn).join(BLANK);
  }

  hideInMessage(message: StoredMessage): StoredMessage {
    if (this.isEmpty) return message;
    const hidden = message.role === "assistant" ? this.#hideInAnswer(message) : message;
    const { ending, shown } = message;
    return {
      ...hidden,
      content: message.role === "tool" ? this.#hideInJson(message.content) : this.hide(message.content),
      ending:
        ending?.kind === "failed"
          ? { ...ending, error: this.hide(ending.error), text: this.hide(ending.text) }
          : ending,
      shown: shown?.text ? { ...shown, text: this.hide(shown.text) } : shown,
    };
  }

  #hideInAnswer(answer: AssistantMessage): AssistantMessage {
    const details = JSON.stringify(answer.reasoning_details ?? []);
    return {
      ...answer,
      tool_calls: answer.tool_calls?.map((call) => ({
        ...call,
        function: { ...call.function, arguments: this.#hideInJson(this.argumentsOf(call)) },
      })),
      reasoning: answer.reasoning && this.hide(answer.reasoning),
      reasoning_content: answer.reasoning_content && this.hide(answer.reasoning_content),
      // The details are signed, so they can be left out but not changed.
      reasoning_details: this.#hideInJson(details) === details ? answer.reasoning_details : undefined,
    };
  }

  /** Hides secrets in the parsed strings of a JSON text, since the raw text may hold a secret in escaped form. */
  #hideInJson(text: string): string {
    const inString = (_key: string, value: unknown): unknown => (typeof value === "string" ? this.hide(value) : value);
    return attempt(() => JSON.stringify(JSON.parse(text, inString))) ?? this.hide(text);
  }
}

/** The text of a secret argument. An array is a list of keys, whose single characters spell the secret. */
function textOf(argument: unknown): string {
  return Array.isArray(argument) ? argument.filter((key) => [...String(key)].length === 1).join("") : String(argument);
}
