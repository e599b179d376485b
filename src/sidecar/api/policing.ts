import type { PolicyRequest } from "../../policy/gate.ts";
import { shellQuote } from "../../pty/shell-quote.ts";
import { dialectOf } from "../../shell/dialects.ts";
import type { Services } from "../services.ts";
import type { Handlers } from "./call.ts";

/** Puts the command policy in front of every operation that hands over a command line. */
export function withPolicy(handlers: Handlers, services: Pick<Services, "policy" | "registry" | "settings">): Handlers {
  const { policy, registry, settings } = services;
  if (!settings.policy.enabled) return handlers;

  /** What is typed to a running program is its input, which is no business of the policy. */
  const enforceAtPrompt = async (id: string, text: string, request: PolicyRequest): Promise<void> => {
    const { shells, commands } = registry.get(id);
    if (shells && !commands.isInCommand && text.trim() !== "") await policy.enforce([asTyped(text)], request);
  };

  return {
    ...handlers,
    "pty/start": async (input, options) => {
      const { shell, args = [] } = input;
      if (args.length > 0 || (shell !== undefined && !dialectOf(shell))) {
        const command = [shell ?? "sh", ...args].map(shellQuote).join(" ");
        await policy.enforce([command], { source: "pty/start", signal: options.signal });
      }
      return handlers["pty/start"](input, options);
    },
    "pty/run": async (input, options) => {
      // A hooked shell is handed the text as it is. Into any other program it is typed.
      await policy.enforce([input.command, asTyped(input.command)], { source: "pty/run", signal: options.signal });
      return handlers["pty/run"](input, options);
    },
    "pty/exec": async (input, options) => {
      // A shell keeps `exec`'s text as type-ahead, so a command that is still running is no excuse.
      if (registry.get(input.id).shells && input.command.trim() !== "") {
        await policy.enforce([asTyped(input.command)], { source: "pty/exec", signal: options.signal });
      }
      return handlers["pty/exec"](input, options);
    },
    "pty/send": async (input, options) => {
      await enforceAtPrompt(input.id, input.text, { source: "pty/send", signal: options.signal, secret: input.secret });
      return handlers["pty/send"](input, options);
    },
    "pty/write": async (input, options) => {
      if (/[\r\n]/.test(input.input)) {
        await enforceAtPrompt(input.id, input.input, { source: "pty/write", signal: options.signal });
      }
      return handlers["pty/write"](input, options);
    },
  };
}

/** On a terminal a carriage return is Enter, while in a script it is part of a word. */
function asTyped(text: string): string {
  return text.replace(/\r\n?/g, "\n");
}
