import { messageOf, TagentError } from "../../protocol/errors.ts";
import { parseArguments } from "../messages.ts";

/** A function call that a model asked for. */
export class Action {
  readonly name: string;
  readonly arguments: Record<string, unknown>;

  constructor(name: string, args: Record<string, unknown>) {
    this.name = name;
    this.arguments = args;
  }

  /** Makes an action from a tool call's `function`, whose arguments are JSON text. */
  static createFrom(call: { name: string; arguments: string }): Action {
    try {
      return new Action(call.name, parseArguments(call.arguments));
    } catch (error) {
      const message = `Invalid arguments for ${call.name}: ${messageOf(error)}`;
      throw new TagentError("invalid_argument", message, "Give them as the text of a JSON object.", { cause: error });
    }
  }
}
