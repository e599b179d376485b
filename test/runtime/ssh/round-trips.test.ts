import { spawn } from "node:child_process";
import { once } from "node:events";
import { createInterface } from "node:readline";
import { Writable } from "node:stream";
import { describe, expect, onTestFinished, test } from "vitest";
import { ShellLink } from "../../../src/runtime/remote/shell-link.ts";
import { ShellSystem } from "../../../src/runtime/remote/shell-system.ts";
import { Tty } from "../../../src/runtime/tty.ts";
import { available } from "../../services/needs.ts";
import { eventually } from "../../support/eventually.ts";
import { sharedSshd } from "./fixture.ts";

describe.runIf(available("sshd"))("a look over a slow link", () => {
  const box = sharedSshd();

  function ssh(config: string, ...args: string[]) {
    const child = spawn("ssh", ["-F", config, ...args]);
    onTestFinished(() => void child.kill());
    return child;
  }

  /** The box's system, and a count of the batches that some work sends there. Each batch is one round trip at most. */
  async function farSystem() {
    const shell = ssh((await box.link(10)).config, "box", "/bin/sh");
    let batches = 0;
    const stdin = new Writable({
      writev(chunks, done) {
        batches++;
        shell.stdin.write(Buffer.concat(chunks.map(({ chunk }) => chunk)));
        done();
      },
    });
    const pipes = { stdin, stdout: shell.stdout, close: () => void shell.kill() };
    const system = new ShellSystem(
      new ShellLink(
        async () => pipes,
        () => "on box",
        async () => false,
      ),
    );
    await system.run(":");
    const count = async (work: () => Promise<unknown>) => {
      const before = batches;
      await work();
      return batches - before;
    };
    return { system, count };
  }

  test("takes one round trip with the terminal's modes, and a few at a new process", async () => {
    const { system, count } = await farSystem();
    const terminal = ssh(box.config, "-tt", "box", "echo $$ $(tty); exec bash --norc");
    const [line] = await once(createInterface(terminal.stdout), "line");
    const [pid, device] = line.trim().split(" ");
    const tty = new Tty(system, Number(pid), device, "tag");
    // This one finds out when the program waits, so that `tty` sees only what is counted.
    const scout = new Tty(system, Number(pid), device, "tag");
    const awaitReader = (isMeant: (pid: number) => boolean) =>
      eventually(async () => {
        const { foreground } = await scout.look();
        expect(foreground?.job.wait === "read" && isMeant(foreground.process.pid)).toBe(true);
      });
    const look = async () => {
      const { foreground, system: after } = await tty.look();
      expect(foreground?.job.wait).toBe("read");
      expect(await tty.modes(device, after)).toMatchObject({ canonical: false });
    };

    await awaitReader((reader) => reader === tty.leader);
    await look();
    expect([await count(look), await count(look)]).toEqual([1, 1]);

    terminal.stdin.write("bash --norc\n");
    await awaitReader((reader) => reader !== tty.leader);
    expect(await count(look)).toBeLessThanOrEqual(5);
    expect(await count(look)).toBe(1);
  });

  test("gets no answer that is older than the look, or than an answer that it has had", async () => {
    const { system, count } = await farSystem();
    const { output } = await system.run("echo $$");
    const looker = system.looker();
    // Each read makes the far shell's own count of reads grow, so the count tells when an answer was made.
    const clock = async (view = looker.system) =>
      Number(/syscr: (\d+)/.exec((await view.readText(`/proc/${output.trim()}/io`)) ?? "")?.[1]);
    const times: number[] = [];
    const look = async (detourAfter?: number) => {
      const { after } = await looker.run(async () => {
        for (let read = 0; read < 3; read++) {
          times.push(await clock());
          // The same file by another path is a question that no earlier look has asked.
          if (read !== detourAfter) continue;
          const text = await looker.system.readText(`/proc/${output.trim()}${"/.".repeat(read + 1)}/io`);
          times.push(Number(/syscr: (\d+)/.exec(text ?? "")?.[1]));
        }
      });
      times.push(await clock(after), await clock(after));
    };

    await look();
    // The last read repeats one that came with the look, so it has to travel by itself.
    expect([await count(look), await count(() => look(0)), await count(() => look(1))]).toEqual([2, 3, 3]);
    await Promise.all([looker.run(async () => times.push(await clock())), look()]);
    expect(times).toEqual([...new Set(times)].sort((one, other) => one - other));
  });

  test("does nothing ahead of time that has an effect", async () => {
    const { system } = await farSystem();
    const looker = system.looker();
    const append = ["sh", "-c", "echo once >>effects"];
    const { after } = await looker.run(() => looker.system.capture(append));
    await after.capture(append);
    await looker.run(() => looker.system.listNumbers("/proc"));
    expect(await system.readText("effects")).toBe("once\nonce\n");
  });
});
