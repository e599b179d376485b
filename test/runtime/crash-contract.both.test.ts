// What every provider in `SURVIVING` must do when the sidecar is killed. `CRASHES=200` makes the seeded test the full run.
import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { Sidecar } from "../../src/client/sidecar.ts";
import { crash, processesOf } from "../support/crash.ts";
import { eventually } from "../support/eventually.ts";
import { byPlace } from "../support/places.ts";
import { numbers } from "../support/server.ts";
import { FUZZ } from "../support/splitting.ts";
import { verbsOf } from "../support/steps.ts";
import { newUser, type User } from "../support/tagent.ts";
import { unluckyUser } from "../support/unlucky.ts";
import { SURVIVING } from "./surviving.ts";

const CRASHES = Number(process.env.CRASHES ?? 8);
const GAP = "output may have been lost here";
/** What a call may say instead of a result. */
const ADMISSIONS = ["input_uncertain", "not_run", "output_lost"];
const PRINT_AND_LOSE = "echo LO''SE; (exit 7)";

describe.each(byPlace(SURVIVING, ["sshd"]))("after a crash, a session on $kind", ({ open }) => {
  /** A client of the user's sidecar, and a way to start bash in the place. */
  async function clientOf(user: User) {
    const { fields, env } = await open();
    const sidecar = new Sidecar({ home: user.state, url: undefined, apiKey: undefined }, user.env);
    const call = (name: string, input: object) =>
      sidecar
        .call(`pty/${name}`, input)
        .catch((error) => (ADMISSIONS.includes(error.code) ? error : Promise.reject(error)));
    const caller = { caller_env: { ...user.env, ...env }, caller_cwd: user.home };
    const start = async () => (await call("start", { shell: "bash", ...fields, ...caller })).id;
    return { call, start };
  }

  test("remembers that a command ended while nobody waited", async () => {
    const user = newUser();
    const { id, run, wait } = verbsOf(user, await (await clientOf(user)).start());
    await run("read -r; (exit 3)");
    await user.pty("write", id, "\n");
    const history = join(user.state, "sessions", id, "commands.jsonl");
    await eventually(() => expect(readFileSync(history, "utf8")).toContain('"exit_code":3'));
    // The sidecar answers only once it has dealt with that output.
    await user.fetch("/health");
    await crash(user);
    expect(await wait()).toMatchObject({ state: "done", exit_code: 3 });
    expect(await run("echo next")).toMatchObject({ output: "next\n" });
  });

  test.each(["once", "twice"])(
    "finds that a command is over if its end was lost, and the sidecar died %s",
    async (often) => {
      const user = await unluckyUser();
      const { run, send, wait, history } = verbsOf(user, await (await clientOf(user)).start());
      if (often === "twice") user.writeFile("die-again", "");
      expect(await run(PRINT_AND_LOSE)).toMatchObject({ code: "output_lost", state: "done", exit_code: null });
      expect(existsSync(join(user.home, "die-again"))).toBe(false);
      expect(await wait()).toMatchObject({ state: "done", exit_code: null });
      await send("true");
      expect((await history()).commands.map(({ exit_code }) => exit_code)).toEqual([null, 0]);
    },
  );

  test("gives no later status to a command whose end was lost, even if the prompt passes for its question", async () => {
    const user = await unluckyUser();
    const { run, press } = verbsOf(user, await (await clientOf(user)).start());
    const reply = await run(`false && read -n 1; ${PRINT_AND_LOSE}`, "--max-bytes=999", "--timeout=0");
    expect(reply).toMatchObject({ state: "input", evidence: "quiet" });
    expect(await press("Ctrl+C")).toMatchObject({ state: "done", exit_code: null });
    expect(await run("(exit 4)")).toMatchObject({ exit_code: 4 });
  });

  const timeout = 90_000 + CRASHES * 10_000;
  test("gives no wrong reply, types nothing twice and leaves no process, at seeded moments", { timeout }, async () => {
    const user = newUser();
    const { call, start } = await clientOf(user);
    const tally = { replies: 0, gaps: 0, admissions: 0 };

    /** Checks a reply against the truth. False if it admits that it does not know. */
    function check(reply, truth: { output: string; exit_code: number }) {
      tally.replies++;
      if (reply.code) {
        expect(ADMISSIONS).toContain(reply.code);
        expect([truth.exit_code, null]).toContain(reply.step?.exit_code ?? reply.exit_code ?? null);
        tally.admissions++;
        return false;
      }
      expect(reply.state, JSON.stringify(reply)).toBe("done");
      if (!reply.output.includes(GAP)) expect(reply, JSON.stringify(reply).slice(0, 500)).toMatchObject(truth);
      else {
        tally.gaps++;
        expect([truth.exit_code, null]).toContain(reply.exit_code);
      }
      return true;
    }

    /** After an admission, a caller looks, and gets back to the prompt. */
    async function recover(id: string) {
      while ((await call("press", { id, keys: ["Ctrl+C"] })).state !== "done");
    }

    // Each command notes in a file of its session that it has run. A place of its own may have no other files.
    const notes = { acknowledged: [] as string[], refused: [] as string[] };
    const runIn = (id: string, viaLauncher: boolean) => async (turn: number) => {
      const token = `${id}-${turn}`;
      const command = `echo ${token} >>ran-${id}; echo ${turn}; (exit ${turn % 7})`;
      const reply = await (viaLauncher ? user.json("run", id, command) : call("run", { id, command }));
      if (reply.code === "not_run") notes.refused.push(token);
      if (!check(reply, { output: `${turn}\n`, exit_code: turn % 7 })) await recover(id);
      else if (reply.exit_code !== null) notes.acknowledged.push(token);
    };
    const ids = await Promise.all(Array.from({ length: 5 }, () => start()));
    const [first, second, asker, flooder, unwatched] = ids;
    const callers = [
      runIn(first, true),
      runIn(second, false),
      async function answer(turn: number) {
        const command = `read -r a; echo "$a" >>ran-${asker}; echo "got $a"`;
        const asked = await call("run", { id: asker, command });
        if (asked.code || asked.output.includes(GAP)) return recover(asker);
        expect(asked.state).toBe("input");
        const reply = await call("send", { id: asker, text: `answer-${turn}` });
        if (!check(reply, { output: `got answer-${turn}\n`, exit_code: 0 })) await recover(asker);
      },
      async function flood() {
        const reply = await call("run", { id: flooder, command: "seq 50000", max_bytes: 1 << 20 }).catch(
          (error) => error,
        );
        // So large a reply is not kept for a repeat.
        if (/reply was lost/.test(reply.message)) return;
        if (!check(reply, { output: numbers(1, 50_000), exit_code: 0 })) await recover(flooder);
      },
      async function endUnobserved(turn: number) {
        const [id, exit_code] = [unwatched, 1 + (turn % 7)];
        const command = `echo begun; sleep 0.1; (exit ${exit_code})`;
        const begun = await call("run", { id, command, until: "begun\\n", timeout_ms: 5000 });
        if (begun.code) return recover(id);
        // A list takes no output, and tells the session's callers nothing.
        const isRunning = async () => (await call("list", {})).sessions.find((it) => it.id === id).state === "running";
        while (await isRunning());
        if (!check(await call("wait", { id }), { output: "", exit_code })) await recover(id);
      },
      async function startAndStop(turn: number) {
        const id = await start();
        const command = `(nohup sleep 999 &>/dev/null &); echo ${turn}`;
        check(await call("run", { id, command }), { output: `${turn}\n`, exit_code: 0 });
        expect(await call("stop", { id })).toMatchObject({ ok: true });
      },
    ];

    let isOver = false;
    const work = callers.map(async (caller) => {
      for (let turn = 0; !isOver; turn++) await caller(turn);
    });
    // Half the crashes are followed by a second one, while the next sidecar is still taking over.
    const moments = fc.record({ ms: fc.nat(300), againAfterMs: fc.option(fc.nat(60), { freq: 2 }) });
    const crashes = (async () => {
      for (const { ms, againAfterMs } of fc.sample(moments, { seed: FUZZ.seed, numRuns: CRASHES, unbiased: true })) {
        await call("list", {});
        await delay(ms);
        if (isOver) return;
        await crash(user);
        if (againAfterMs !== null) await delay(againAfterMs).then(() => crash(user));
      }
    })();
    await Promise.race([crashes, ...work]).finally(() => {
      isOver = true;
    });
    await Promise.all([crashes, ...work]);

    const files = [first, second, asker].map((id) => call("run", { id, command: `cat ran-${id}`, max_bytes: 1 << 24 }));
    const ran = (await Promise.all(files)).flatMap(({ output }) => output.split("\n").filter(Boolean));
    expect(new Set(ran).size).toBe(ran.length);
    expect(notes.acknowledged.filter((token) => !ran.includes(token))).toEqual([]);
    expect(notes.refused.filter((token) => ran.includes(token))).toEqual([]);
    expect(tally.replies).toBeGreaterThan(tally.gaps + tally.admissions);
    expect(await user.json("list")).toHaveLength(ids.length);
    if (process.env.CRASHES) process.stderr.write(`${CRASHES} crashes: ${JSON.stringify(tally)}\n`);
    await user.pty("server", "stop");
    await eventually(() => expect(processesOf(user)).toEqual([]));
  });
});
