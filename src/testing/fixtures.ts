import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test as base, type TestAPI } from "vitest";
import { type Client, connect, type StartOptions } from "../client/client.ts";
import type { Terminal } from "../client/terminal.ts";
import { assignToTest } from "./test-state.ts";
import { readScreen, SCREEN_HEADING, withScreen } from "./view.ts";

/** A bash with none of the user's startup files, so that a screen looks the same on every machine. */
const PLAIN_SHELL = { shell: "bash", args: ["--norc"] };
/** A system-wide startup file would overwrite an inherited `PS1`. */
const PLAIN_ENVIRONMENT = { PROMPT_COMMAND: "PS1='$ '", BASH_SILENCE_DEPRECATION_WARNING: "1" };

interface Fixtures {
  /** A sidecar for this file's tests alone. */
  tagent: Client;
  /** Starts a terminal that is stopped when the test ends. Without `shell`, it runs a plain bash. */
  startTerminal(options?: StartOptions): Promise<Terminal>;
  /** A plain bash in the current directory. */
  terminal: Terminal;
}

export const test: TestAPI<Fixtures> = base.extend<Fixtures>({
  tagent: [
    // biome-ignore lint/correctness/noEmptyPattern: vitest reads a fixture's dependencies from this pattern.
    async ({}, use) => {
      const home = await mkdtemp(join(tmpdir(), "tagent-vitest-"));
      try {
        const client = await connect({ home });
        await use(client);
        // The state directory goes, so nothing could reach its boxes later.
        for (const { name } of await client.boxes()) await client.box(name).remove();
        await client.stopServer();
      } finally {
        await rm(home, { recursive: true, force: true, maxRetries: 5 });
      }
    },
    { scope: "file" },
  ],

  startTerminal: async ({ tagent, task }, use) => {
    const started: Terminal[] = [];
    await use(async (options = {}) => {
      const plain = { ...PLAIN_SHELL, ...options, env: { ...PLAIN_ENVIRONMENT, ...options.env } };
      const terminal = await tagent.start(options.shell === undefined ? plain : options);
      started.push(terminal);
      assignToTest(terminal, task);
      return terminal;
    });
    // A test may also fail by its timeout, or in a matcher that knows nothing of terminals.
    const error = task.result?.state === "fail" ? task.result.errors?.at(-1) : undefined;
    if (error && !error.message.includes(SCREEN_HEADING)) {
      for (const terminal of started)
        error.message = await readScreen(terminal).then(
          (screen) => withScreen(error.message, screen),
          () => error.message,
        );
    }
    await Promise.all(started.map((terminal) => terminal[Symbol.asyncDispose]()));
  },

  terminal: async ({ startTerminal }, use) => use(await startTerminal()),
});
