// What every provider must do. A new provider adds one entry to `SUBJECTS`, and changes nothing else here.
import { randomBytes, randomUUID } from "node:crypto";
import { once } from "node:events";
import { mkdtempSync, realpathSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { buffer, text } from "node:stream/consumers";
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from "vitest";
import { Ledger } from "../../src/places/ledger.ts";
import { RUNTIME_KINDS } from "../../src/protocol/terminal.ts";
import { UNHOOKED } from "../../src/pty/terminal.ts";
import { AccountProvider } from "../../src/runtime/account/provider.ts";
import { isConfined, machineOf, type ProviderKind, providerOf, runsConfined } from "../../src/runtime/kinds.ts";
import { readProcess } from "../../src/runtime/processes/table.ts";
import type { Provider } from "../../src/runtime/provider.ts";
import { lazyProviders } from "../../src/runtime/providers.ts";
import type { Runtime } from "../../src/runtime/runtime.ts";
import { startTerminal } from "../../src/runtime/start-terminal.ts";
import { dockerHost, IMAGES } from "../services/docker.ts";
import { cluster } from "../services/kubernetes.ts";
import { startSshd } from "../services/sshd.ts";
import { eventually } from "../support/eventually.ts";
import { byPlace, python } from "../support/places.ts";
import { PORT_SERVER } from "../support/port-server.ts";
import { SURVIVING } from "./surviving.ts";

/** The `macos` project has no /proc, which the private sshd needs. */
const isMacos = process.env.TAGENT_PROBE === "off";
const scratch = realpathSync(mkdtempSync(`${tmpdir()}/tagent-providers-`));
afterAll(() => rmSync(scratch, { recursive: true }));

/** The providers of a state directory of their own. */
function newOwner(more = {}) {
  const home = mkdtempSync(`${scratch}/home-`);
  const owner = new Ledger(home);
  const settings = {
    home,
    build: {},
    probe: !isMacos,
    image: IMAGES.tools,
    kubernetes: { storageBytes: 2 ** 30 },
    ...more,
  };
  return {
    owner,
    load: lazyProviders({
      settings,
      cwd: home,
      env: { ...process.env, DOCKER_HOST: dockerHost, KUBECONFIG: cluster?.kubeconfig },
      owner,
    }),
  };
}

interface Subject {
  provider: Provider;
  owner?: Ledger;
  close?(): Promise<void>;
}

async function loaded(kind: ProviderKind): Promise<Subject> {
  const { owner, load } = newOwner();
  return { owner, provider: await load(kind) };
}

/** Accounts are never removed, so a container plays the host. Its terminals are then one relay further away. */
async function accountsInContainer(): Promise<Subject> {
  const box = await (await loaded("docker")).provider.create({ key: "accounts" });
  return { provider: new AccountProvider(box, 0), close: () => box.destroy() };
}

async function hostThroughSsh(): Promise<Subject> {
  const box = await startSshd();
  const provider = await newOwner({ sshCommand: ["ssh", "-F", box.config] }).load("ssh");
  const create = provider.create.bind(provider);
  provider.create = (request) => create({ ...request, ssh: "box" });
  return { provider, close: box.stop };
}

const SUBJECTS: Record<"host" | "container" | "pod", { kind: ProviderKind; open(): Promise<Subject> }[]> = {
  host: [
    { kind: "local", open: () => loaded("local") },
    { kind: "ssh", open: hostThroughSsh },
  ],
  container: [
    { kind: "account", open: accountsInContainer },
    { kind: "docker", open: () => loaded("docker") },
  ],
  pod: [{ kind: "kubernetes", open: () => loaded("kubernetes") }],
};

async function run(runtime: Runtime, script: string, program = {}) {
  const child = await runtime.spawn({ argv: ["/bin/sh", "-c", script], ...program });
  child.stdin.end("input");
  const [stdout, stderr, code] = await Promise.all([text(child.stdout), text(child.stderr), child.closed]);
  return { stdout, stderr, code };
}

/** Starts a program that has a daemon, and gives a way to ask whether that still runs. */
async function startDaemon(runtime: Runtime) {
  const daemon = python(
    "import os, time; os.setsid(); print(os.getpid(), flush=True); os.closerange(1, 3); time.sleep(600)",
  );
  const child = await runtime.spawn({ argv: ["/bin/sh", "-c", `(${daemon} &); sleep 600`] });
  const pid = Number(await new Promise((resolve) => child.stdout.once("data", resolve)));
  const isRunning = async (seenFrom = runtime) =>
    /^python/i.test((await readProcess(seenFrom.system, pid))?.name ?? "");
  await eventually(async () => expect(await isRunning()).toBe(true));
  child.stderr.resume();
  return { child, isRunning };
}

test("every kind that a caller can choose is under contract", () => {
  expect(
    Object.values(SUBJECTS)
      .flat()
      .map(({ kind }) => kind),
  ).toEqual(expect.arrayContaining([...RUNTIME_KINDS]));
});

describe.each(isMacos ? SUBJECTS.host.slice(0, 1) : byPlace(SUBJECTS, ["sshd", "python3"]))(
  "the provider $kind",
  ({ kind, open }) => {
    let subject: Subject;
    let runtime: Runtime;
    const another = async (provider = subject.provider) => {
      const made = await provider.create({ key: randomUUID() });
      onTestFinished(() => made.destroy());
      return made;
    };
    beforeAll(async () => {
      subject = await open();
      runtime = await subject.provider.create({ key: "contract" });
    });
    afterAll(async () => {
      await runtime?.destroy();
      await subject?.close?.();
    });

    test("passes its own check, and describes itself", async () => {
      await subject.provider.check();
      expect(subject.provider.describe()).toMatch(/^(on|in) \S/);
    });

    test("says in every way alike whether it is confined, and that is true", async () => {
      const confined = isConfined(kind);
      expect([providerOf(runtime.record), runsConfined(runtime.record)]).toEqual([kind, confined]);
      const other = await another();
      const path = `/tmp/tagent-contract-${randomUUID()}`;
      await run(runtime, `touch ${path}`);
      const isShared = (await run(other, `test -e ${path}`)).code === 0;
      await run(runtime, `rm ${path}`);
      expect([isShared, machineOf(other.record) === machineOf(runtime.record)]).toEqual([!confined, !confined]);
    });

    test("is under the crash contract if its terminals outlive the sidecar", () => {
      const kinds = Object.values(SURVIVING).flatMap((subjects) => subjects.map((each) => each.kind));
      expect(kinds.includes(kind)).toBe(runtime.survival !== undefined);
    });

    test("runs a program on pipes, with its input, directory and variables", async () => {
      const script = 'cat; echo " $PWD $COLOUR"; echo complaint >&2; exit 3';
      expect(await run(runtime, script, { cwd: "/usr", env: { COLOUR: "dark red" } })).toEqual({
        stdout: "input /usr dark red\n",
        stderr: "complaint\n",
        code: 3,
      });
      expect((await run(runtime, "kill -9 $$")).code).toBe(137);
    });

    test("sees the end of a program that leaves its input unread", async () => {
      const child = await runtime.spawn({ argv: ["/bin/sh", "-c", "head -c 100000 >/dev/null; exit 3"] });
      child.stdin.on("error", () => {}).write(Buffer.alloc(20_000_000));
      expect(await Promise.all([text(child.stdout), text(child.stderr), child.closed])).toEqual(["", "", 3]);
    });

    test("names a program or a directory that is missing", async () => {
      const refusal = { code: "spawn_failed", message: expect.stringContaining("no-such") };
      expect(await runtime.resolve("/bin/sh", { cwd: "/usr" })).toEqual({ name: "/bin/sh", cwd: "/usr" });
      await expect(runtime.resolve("no-such-program", {})).rejects.toMatchObject(refusal);
      await expect(runtime.resolve(undefined, { cwd: "/no-such" })).rejects.toMatchObject(refusal);
      await expect(runtime.spawn({ argv: ["/bin/sh"], cwd: "/no-such" })).rejects.toMatchObject(refusal);
    });

    test("kills all that a program started", async () => {
      const { child, isRunning } = await startDaemon(runtime);
      await child.kill();
      expect([await child.exited, await isRunning()]).toEqual([137, false]);
    });

    test("puts a program on a terminal of the right size, and finds it there", async () => {
      const directory = runtime.scratchDirectory(randomUUID());
      const argv = ["/bin/sh", "-c", 'echo "[$(stty size) $$ $(tty)]"; read -r word; exit "$word"'];
      let output = "";
      const { terminal, locate } = await startTerminal(
        runtime,
        { argv, size: { rows: 11, cols: 77 }, scratch: directory, nonce: "0123456789abcdef01234567" },
        { ...UNHOOKED, output: (data) => (output += data), exit() {} },
      );
      const { pid, device } = await locate();
      await eventually(() => expect(output).toContain(`[11 77 ${pid} ${device}]`));
      terminal.write("5\r");
      await eventually(() => expect(terminal.exitCode).toBe(5));
      await runtime.system.removeDirectory(directory);
    });

    describe("connects to a port inside", () => {
      async function listener() {
        const server = await runtime.spawn({ argv: ["python3", "-c", PORT_SERVER, "127.0.0.1"] });
        onTestFinished(() => server.kill());
        const said = async () => String((await once(server.stdout, "data"))[0]);
        server.stderr.resume();
        const endpoint = { address: "127.0.0.1", port: Number(/\d+/.exec(await said())) };
        return { server, said, connect: (signal = new AbortController().signal) => runtime.connect(endpoint, signal) };
      }

      test("and carries any bytes both ways, also after the caller has ended its side", async () => {
        const content = randomBytes(5_000_000);
        const socket = await (await listener()).connect();
        socket.write("echo");
        const whole = Buffer.concat([Buffer.from("hello 1."), content, Buffer.from("bye")]);
        expect((await buffer(socket.end(content))).equals(whole)).toBe(true);
      });

      test("and delivers the input after the port has ended its side", async () => {
        const { connect, said } = await listener();
        const socket = await connect();
        socket.resume().write("quit");
        await once(socket, "end");
        socket.end(Buffer.alloc(3_000_000));
        expect(await said()).toContain("got 3000000.");
      });

      test("until its signal aborts, and says when nothing listens", async () => {
        const { connect, said, server } = await listener();
        const controller = new AbortController();
        const socket = await connect(controller.signal);
        socket.resume().write("quit");
        await once(socket, "end");
        controller.abort();
        expect([socket.destroyed, await said()]).toEqual([true, expect.stringContaining("got 0.")]);
        await server.kill();
        expect(await connect()).toBeUndefined();
      });
    });

    test("attaches again, from a stored record, to the same files", async () => {
      const first = await another();
      await run(first, "echo kept > note");
      const again = await subject.provider.attach(JSON.parse(JSON.stringify(first.record)));
      onTestFinished(() => again.destroy());
      expect([again.record, (await run(again, "cat note")).stdout]).toEqual([first.record, "kept\n"]);
    });

    describe.runIf(isConfined(kind))("as it is confined", () => {
      test("ends what an earlier run left running, and knows when a place is gone", async () => {
        const first = await another();
        const { isRunning } = await startDaemon(first);
        const again = await subject.provider.attach(first.record);
        // A process takes a moment to die of SIGKILL.
        await eventually(async () => expect(await isRunning(again)).toBe(false));
        await again.destroy();
        expect(await subject.provider.attach(first.record)).toBeUndefined();
      });

      test("sweeps what is not wanted, and never touches another owner's", async () => {
        const { provider, owner } = await open();
        const [wanted, stray] = [await another(provider), await another(provider)];
        expect(owner.sites).toMatchObject([{ kind, host: wanted.record.engine }]);
        const isWanted = ({ record, run }) => run === owner.run && machineOf(record) === machineOf(wanted.record);
        expect(await provider.sweep(wanted.record.engine, isWanted)).toBe(1);
        expect([await provider.attach(stray.record), await provider.attach(runtime.record)]).toEqual([
          undefined,
          undefined,
        ]);
        for (const left of [wanted, runtime]) expect((await run(left, "true")).code).toBe(0);
      });

      test("does not take a place that it cannot reach for one that is gone", async () => {
        const engine = `unix://${scratch}/no-engine`;
        const unreachable = { code: "engine_unavailable" };
        await expect(subject.provider.attach({ ...runtime.record, engine })).rejects.toMatchObject(unreachable);
        await expect(subject.provider.sweep(engine, () => false)).rejects.toMatchObject(unreachable);
      });
    });
  },
);
