import { readdirSync } from "node:fs";
import { join } from "node:path";
import { afterAll, onTestFinished } from "vitest";
import { deleteInUse } from "./delete-in-use.ts";
import { User } from "./tagent.ts";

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

/** Users whose sidecar is up, and whom no test is using. Starting a sidecar costs more than most tests do. */
const idleUsers: User[] = [];
afterAll(() => Promise.all(idleUsers.splice(0).map((user) => user.dispose())));

/** A user for the current test, with no sessions and a home that holds only the state directory and an empty .zshrc. */
function borrowUser() {
  const user = idleUsers.pop() ?? new User();
  const env = { ...user.env };
  onTestFinished(async ({ task }) => {
    if (task.result?.state === "fail") return user.dispose();
    for (const { id } of await user.json("list")) await user.pty("stop", id);
    for (const name of readdirSync(user.home)) {
      const path = join(user.home, name);
      if (path !== user.state) await deleteInUse(path);
    }
    user.writeFile(".zshrc", "");
    for (const name of Object.keys(user.env)) user.env[name] = env[name];
    idleUsers.push(user);
  });
  return user;
}

/** A shell in a home of its own, whose startup file holds `startup`. `argv` starts it in another way. */
export async function shellWith(
  shell: keyof typeof STARTUP_FILES,
  startup: string,
  files: Record<string, string> = {},
  argv?: string[],
) {
  const user = borrowUser();
  user.env.ENV = join(user.home, STARTUP_FILES.dash);
  // Otherwise fish spends seconds on completions from manual pages.
  user.writeFile(".local/share/fish/generated_completions/.keep", "");
  for (const [name, content] of Object.entries({ ...files, [STARTUP_FILES[shell]]: startup }))
    user.writeFile(name, content);
  const { id } = await user.json("start", ...(argv ? ["--", ...argv] : ["--shell", shell]));
  return { user, ...verbsOf(user, id) };
}
