// Starts and stops many sessions under abuse, and fails unless the sidecar ends up as it began.
// Usage: node bench/soak.js [sessions]. With BENCH_IMAGE set, one session in 25 is a container.
import { readdirSync, readFileSync } from "node:fs";
import { setTimeout as delay } from "node:timers/promises";
import { Rig } from "./rig.js";

const SESSIONS = Number(process.argv[2] ?? 2000);
const AT_ONCE = 50;
/** The heap keeps the size that the busiest moment needed, so memory is compared with that after a first round. */
const MEMORY_SLACK = 1.25;
const image = process.env.BENCH_IMAGE;

const ABUSES = [
  async function flood(rig, id) {
    const { output, ...reply } = await rig.call("run", { id, command: "seq 50000", timeout_ms: 0 });
    if (!output.endsWith("\n50000\n"))
      throw new Error(`a flood ended as ${JSON.stringify([output.slice(-99), reply])}`);
  },
  async function resizeInFlood(rig, id) {
    await rig.call("exec", { id, command: "seq 50000" });
    for (const cols of [20, 300, 80]) await rig.call("resize", { id, cols });
    await rig.call("screen", { id });
  },
  async function killShell(rig, id) {
    const { state } = await rig.call("run", {
      id,
      command: "nohup sleep 600 >/dev/null 2>&1 & kill -9 $$",
      timeout_ms: 0,
    });
    if (state !== "exited") throw new Error(`a killed shell was ${state}`);
  },
  async function killJob(rig, id) {
    await rig.call("run", { id, command: "cat", timeout_ms: 0 });
    await rig.call("signal", { id, signal: "KILL" });
    await rig.call("wait", { id, timeout_ms: 0 });
  },
  async function vanishingCaller(rig, id) {
    await rig.call("run", { id, command: "sleep 600", timeout_ms: 0 }, AbortSignal.timeout(100)).catch(() => {});
  },
  async function vanishingReader(rig, id) {
    const stream = await rig.request(`/terminal/listen/stdout/${id}`);
    await rig.call("run", { id, command: "seq 20000", timeout_ms: 0 });
    stream.destroy();
  },
];

async function round(rig, sessions) {
  let started = 0;
  const worker = async () => {
    while (started < sessions) {
      const number = started++;
      const { id } = await rig.call("start", { shell: "bash", image: number % 25 === 0 ? image : undefined });
      ids.add(id);
      await ABUSES[number % ABUSES.length](rig, id);
      await rig.call("stop", { id });
    }
  };
  await Promise.all(Array.from({ length: AT_ONCE }, worker));
}

async function census(rig) {
  rig.hangUp();
  // Long enough for V8 to give back memory that it no longer needs.
  await delay(30_000);
  const hasOurHome = (pid) => {
    try {
      return readFileSync(`/proc/${pid}/environ`, "utf8").includes(`HOME=${rig.directory}\0`);
    } catch {
      return false;
    }
  };
  const labels = image ? await rig.bash(`docker ps --all --format '{{.Label "tagent.session"}}'`) : "";
  const { megabytes, descriptors, threads } = rig.usage();
  const processes = readdirSync("/proc").filter((name) => /^\d+$/.test(name) && hasOurHome(name)).length;
  const containers = labels.split("\n").filter((id) => ids.has(id)).length;
  return { megabytes: Math.round(megabytes), descriptors, threads, processes, containers };
}

const ids = new Set();
const rig = await new Rig().start();
try {
  const fresh = await census(rig);
  await round(rig, 4 * AT_ONCE);
  const before = await census(rig);
  await round(rig, SESSIONS);
  const after = await census(rig);
  console.table({ fresh, [`after ${4 * AT_ONCE} to warm up`]: before, [`after ${SESSIONS} more`]: after });
  const grown = Object.keys(after).filter((key) => after[key] > before[key] * (key === "megabytes" ? MEMORY_SLACK : 1));
  const errors = await rig.bash(`cat "$TAGENT_HOME"/logs.jsonl* | grep '"level":"error"' || true`);
  if (grown.length > 0 || errors || after.processes > 1 || after.containers > 0) {
    throw new Error(`The soak failed. Grown: ${grown.join(", ") || "nothing"}\n${errors}`);
  }
} finally {
  await rig.dispose();
}
