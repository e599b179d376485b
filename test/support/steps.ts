import { join } from "node:path";
import { newUser, type User } from "./tagent.ts";

const STARTUP_FILES = { bash: ".bashrc", zsh: ".zshrc", dash: ".shrc", fish: ".config/fish/config.fish" };

/** The verbs of one session, each giving its JSON reply. */
export function verbsOf(user: User, id: string) {
  const verb =
    (name: string) =>
    (...args: string[]) =>
      user.json(name, id, ...args);
  return {
    id,
    run: verb("run"),
    send: verb("send"),
    press: verb("press"),
    wait: verb("wait"),
    screen: verb("screen"),
    history: verb("history"),
  };
}

/** A shell of a new user, whose startup file holds `startup`. */
export async function shellWith(
  shell: keyof typeof STARTUP_FILES,
  startup: string,
  files: Record<string, string> = {},
) {
  const user = newUser();
  user.env.ENV = join(user.home, STARTUP_FILES.dash);
  // Otherwise fish spends seconds on completions from manual pages.
  user.writeFile(".local/share/fish/generated_completions/.keep", "");
  for (const [name, content] of Object.entries({ ...files, [STARTUP_FILES[shell]]: startup }))
    user.writeFile(name, content);
  const { id } = await user.json("start", "--shell", shell);
  return { user, ...verbsOf(user, id) };
}
