import { existsSync, rmSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, test, vi } from "vitest";
import { eventually } from "../support/eventually.ts";
import { serveInProcess } from "../support/in-process.ts";
import { holdAt } from "../support/pause.ts";

describe("a command ends after a send has begun, but before its unread input is guarded", () => {
  /** Starts a command that asks a question, and holds a send to it just before the guard. */
  async function holdSend() {
    const { user, services } = await serveInProcess();
    // Once the file `busy` exists, this hook keeps the shell from reading until the file is removed.
    user.writeFile(".bashrc", "PROMPT_COMMAND='while [ -e ~/busy ]; do touch ~/working; sleep 0.05; done'");
    const { id } = await services.call("pty/start", { shell: "bash", cwd: user.home });
    const session = services.registry.find(id);
    const command = `sh -c 'trap "exit 9" USR1; printf "$$? "; read answer'`;
    const { prompt } = await services.call("pty/run", { id, command });
    const point = holdAt("before guarding unread input");
    const reply = services.call("pty/send", { id, text: "touch leaked" });
    await point.reached;
    return {
      user,
      session,
      release: point.release,
      endCommand: () => process.kill(Number.parseInt(prompt, 10), "SIGUSR1"),
      async expectNothingTyped() {
        expect(await reply).toMatchObject({ state: "done", exit_code: 9, unsent: 1 });
        expect(await services.call("pty/run", { id, command: "echo next" })).toMatchObject({ output: "next\n" });
        expect(existsSync(join(user.home, "leaked"))).toBe(false);
      },
    };
  }

  /** Keeps the terminal's output in the kernel, as a slow relay would, until the step types or looks for it a third time. */
  function delayOutput({ terminal, watcher }) {
    terminal.channel.pause();
    let looks = 0;
    return new Promise<void>((resolve) => {
      for (const [owner, method] of [
        [watcher.drain, "isDrained"],
        [terminal, "write"],
      ]) {
        const real = owner[method].bind(owner);
        vi.spyOn(owner, method).mockImplementation((...args) => {
          if (method === "write" || ++looks >= 3) {
            terminal.channel.resume();
            resolve();
          }
          return real(...args);
        });
      }
    });
  }

  test("and its end has been seen", async () => {
    const { session, endCommand, release, expectNothingTyped } = await holdSend();
    endCommand();
    await eventually(() => expect(session.commands.active).toBeUndefined());
    release();
    await expectNothingTyped();
  });

  test("and its mark is still on the way while the shell reads again", async () => {
    const { session, endCommand, release, expectNothingTyped } = await holdSend();
    void delayOutput(session);
    endCommand();
    await eventually(async () =>
      expect(await session.watcher.look()).toMatchObject({
        process: { pid: session.terminal.channel.pid },
        job: { wait: expect.stringMatching(/read|poll/) },
      }),
    );
    release();
    await expectNothingTyped();
  });

  test("and its mark is still on the way while a prompt hook works", async () => {
    const { user, session, endCommand, release, expectNothingTyped } = await holdSend();
    const busy = user.writeFile("busy", "");
    const resumed = delayOutput(session);
    endCommand();
    await eventually(() => expect(existsSync(join(user.home, "working"))).toBe(true));
    release();
    await resumed;
    rmSync(busy);
    await expectNothingTyped();
  });
});
