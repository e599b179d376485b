// Kills the sidecar at seeded moments while callers start, flood, step and stop. `CRASHES=200` makes it the full run.
import { readFileSync } from "node:fs";
import { join } from "node:path";
import { setTimeout as delay } from "node:timers/promises";
import fc from "fast-check";
import { expect, test } from "vitest";
import { Sidecar } from "../../src/client/sidecar.ts";
import { crash, processesOf } from "../support/crash.ts";
import { eventually } from "../support/eventually.ts";
import { numbers } from "../support/server.ts";
import { FUZZ } from "../support/splitting.ts";
import { newUser } from "../support/tagent.ts";

const CRASHES = Number(process.env.CRASHES ?? 12);
const GAP = "output may have been lost here";
/** What a call may say instead of a result. */
const ADMISSIONS = ["input_uncertain", "not_run", "output_lost"];

test("no reply is wrong, nothing is typed twice, and no process is left", {
  timeout: 90_000 + CRASHES * 10_000,
}, async () => {
  const user = newUser();
  const { id: first } = await user.json("start");
  const sidecar = new Sidecar({ home: user.state, url: undefined, apiKey: undefined }, user.env);
  const call = (name: string, input: object) =>
    sidecar
      .call(`pty/${name}`, input)
      .catch((error) => (ADMISSIONS.includes(error.code) ? error : Promise.reject(error)));
  const start = async () => (await call("start", { shell: "bash", caller_env: user.env, caller_cwd: user.home })).id;
  const tally = { replies: 0, gaps: 0, admissions: 0 };

  /** Checks a reply against the truth. False if it admits that it does not know. */
  function check(reply, truth: { output: string; exit_code: number }) {
    tally.replies++;
    if (reply.code) {
      expect(ADMISSIONS).toContain(reply.code);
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

  const acknowledged: string[] = [];
  const runIn = (id: string, viaLauncher: boolean) => async (turn: number) => {
    const token = `${id}-${turn}`;
    const command = `echo ${token} >>ran; echo ${turn}; (exit ${turn % 7})`;
    const reply = await (viaLauncher ? user.json("run", id, command) : call("run", { id, command }));
    if (reply.code === "not_run") expect(readFileSync(join(user.home, "ran"), "utf8")).not.toContain(`${token}\n`);
    if (!check(reply, { output: `${turn}\n`, exit_code: turn % 7 })) await recover(id);
    else if (reply.exit_code !== null) acknowledged.push(token);
  };
  const [asker, flooder] = [await start(), await start()];
  const callers = [
    runIn(first, true),
    runIn(await start(), false),
    async function answer(turn: number) {
      const asked = await call("run", { id: asker, command: 'read -r a; echo "$a" >>ran; echo "got $a"' });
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
  const crashes = (async () => {
    for (const ms of fc.sample(fc.integer({ min: 0, max: 300 }), {
      seed: FUZZ.seed,
      numRuns: CRASHES,
      unbiased: true,
    })) {
      await call("list", {});
      await delay(ms);
      if (isOver) return;
      await crash(user);
    }
  })();
  await Promise.race([crashes, ...work]).finally(() => {
    isOver = true;
  });
  await Promise.all(work);

  const ran = readFileSync(join(user.home, "ran"), "utf8").split("\n").filter(Boolean);
  expect(new Set(ran).size).toBe(ran.length);
  expect(acknowledged.filter((token) => !ran.includes(token))).toEqual([]);
  expect(tally.replies).toBeGreaterThan(tally.gaps + tally.admissions);
  expect(await user.json("list")).toHaveLength(4);
  if (process.env.CRASHES) process.stderr.write(`${CRASHES} crashes: ${JSON.stringify(tally)}\n`);
  await user.pty("server", "stop");
  await eventually(() => expect(processesOf(user)).toEqual([]));
});
