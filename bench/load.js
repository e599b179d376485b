// How the sidecar bears floods and crowds.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as delay } from "node:timers/promises";
import { bothShells, inTmux, paired } from "./latency.js";
import { quantile, timed } from "./rig.js";

const { BENCH_IMAGE, BENCH_KUBECONFIG } = process.env;
const PODS = 50;
const LOG_BYTES = 43e6;
const REDRAW_BYTES = 20e6;
const cat = (times) => `cat${" log".repeat(times)}`;
const run = (times) => `tagent pty run bench '${cat(times)}' --timeout 0 2>&1`;

/** Writes the coloured log, and returns how many lines it has. */
function writeLog(rig) {
  const levels = ["\x1b[32mINFO \x1b[0m", "\x1b[36mDEBUG\x1b[0m", "\x1b[33mWARN \x1b[0m"];
  const lines = [];
  for (let bytes = 0; bytes < LOG_BYTES; bytes += lines.at(-1).length) {
    const number = lines.length;
    const time = new Date(number * 37).toISOString();
    lines.push(
      `\x1b[2m${time}\x1b[0m ${levels[number % 3]} \x1b[1mworker-${number % 16}\x1b[0m handled request ${number} in ${number % 997} ms\n`,
    );
  }
  writeFileSync(join(rig.directory, "log"), lines.join(""));
  return lines.length;
}

async function keptWhole(rig, lines, result) {
  const { total_lines, dropped } = await rig.call("output", { id: "bench", head: 1 });
  if (dropped || total_lines !== lines) throw new Error(`${total_lines} of ${lines} lines were kept`);
  return result;
}

async function startRedis() {
  const listener = createServer();
  await once(listener.listen(0, "127.0.0.1"), "listening");
  const { port } = listener.address();
  await once(listener.close(), "close");
  const redis = spawn("redis-server", ["--bind", "127.0.0.1", "--port", String(port), "--save", ""]);
  for await (const line of createInterface({ input: redis.stdout })) if (/Ready to accept/.test(line)) break;
  return { redis, url: `redis://127.0.0.1:${port}` };
}

export const LOAD = [
  {
    work: "A 43 MB coloured log through `run`, all of it kept",
    against: "tmux",
    target: 0.7,
    async measure(rig) {
      const lines = writeLog(rig);
      await bothShells(rig);
      return keptWhole(rig, lines, await paired(rig, 7, run(1), inTmux(cat(1))));
    },
  },
  {
    work: "Ten times that log",
    against: "the log once",
    target: 11,
    async measure(rig) {
      const lines = writeLog(rig);
      await rig.call("start", { name: "bench" });
      const result = await paired(rig, 5, run(10), run(1));
      await rig.bash(run(10));
      return keptWhole(rig, 10 * lines, result);
    },
  },
  {
    work: "20 MB of cursor-addressed redraws through `run`",
    against: "tmux",
    target: 1,
    async measure(rig) {
      const stroke = (_, at) => `\x1b[${1 + ((at * 7) % 24)};${1 + ((at * 13) % 100)}H\x1b[3${at % 8}mcell${at}\x1b[K`;
      const frame = Array.from({ length: 997 }, stroke).join("");
      writeFileSync(join(rig.directory, "log"), frame.repeat(REDRAW_BYTES / frame.length));
      await bothShells(rig);
      return paired(rig, 7, run(1), inTmux(cat(1)));
    },
  },
  {
    work: "`output` of a 256 MB command once it is counted: the slowest of `--head`, `--tail` and `--lines`",
    target: 100,
    async measure(rig) {
      const lines = 6 * writeLog(rig);
      await rig.call("start", { name: "bench" });
      await rig.bash(run(6));
      const countMs = await timed(() => keptWhole(rig, lines));
      const medians = [];
      for (const flag of [() => "--head 50", () => "--tail 50", (from) => `--lines ${from}:${from + 49}`]) {
        const times = [];
        for (let round = 1; round <= 15; round++) {
          times.push(await timed(() => rig.bash(`tagent pty output bench ${flag(Math.floor((lines * round) / 16))}`)));
        }
        medians.push(quantile(times, 0.5));
      }
      return { ours: Math.max(...medians), note: `${countMs.toFixed(0)} ms to count` };
    },
  },
  {
    work: "Another session's `screen` during that flood, p99",
    target: 50,
    async measure(rig) {
      writeLog(rig);
      await Promise.all(["bench", "other"].map((name) => rig.call("start", { name })));
      const times = [];
      let flooding = true;
      const flood = rig.bash(run(5)).finally(() => {
        flooding = false;
      });
      while (flooding) times.push(await timed(() => rig.bash("tagent pty screen other")));
      await flood;
      return { ours: quantile(times, 0.99) };
    },
  },
  {
    work: "Peak memory for 1 GB of output, with a stalled SSE reader and a frozen Redis",
    unit: "MB",
    target: 300,
    async measure(rig) {
      const { redis, url } = await startRedis();
      try {
        writeLog(rig);
        rig.env.TAGENT_REDIS_URL = url;
        await rig.bash("tagent pty server stop");
        await rig.start();
        const { id } = await rig.call("start", { name: "bench" });
        const stalled = await rig.request(`/terminal/listen/stdout/${id}`);
        if (stalled.statusCode !== 200) throw new Error(`the stream answered ${stalled.statusCode}`);
        await rig.bash(run(1));
        redis.kill("SIGSTOP");
        await rig.bash(run(24));
        stalled.destroy();
        return { ours: rig.usage().peakMegabytes };
      } finally {
        redis.kill("SIGKILL");
      }
    },
  },
  {
    work: "Memory for each of 500 idle sessions",
    unit: "MB",
    target: 1,
    async measure(rig) {
      const before = rig.usage().megabytes;
      for (let count = 0; count < 500; count++)
        await rig.call("run", { id: (await rig.call("start")).id, command: "ls /" });
      await delay(20_000);
      const { megabytes, wakeUps } = rig.usage();
      await delay(10_000);
      return { ours: (megabytes - before) / 500, note: `wake-ups in 10 s: ${rig.usage().wakeUps - wakeUps}` };
    },
  },
  {
    work: "Memory for each of 50 idle pod sessions",
    unit: "MB",
    target: 2,
    needs: BENCH_KUBECONFIG && BENCH_IMAGE ? undefined : "BENCH_KUBECONFIG and BENCH_IMAGE",
    settings: { KUBECONFIG: BENCH_KUBECONFIG, TAGENT_RUNTIME: "kubernetes", TAGENT_IMAGE: BENCH_IMAGE },
    async measure(rig) {
      const open = async () =>
        rig.call("run", { id: (await rig.call("start", { shell: "bash" })).id, command: "ls /" });
      const atRest = () => delay(20_000).then(() => rig.usage());
      // The first loads the Kubernetes client.
      await open();
      const before = await atRest();
      const starts = [];
      for (let count = 0; count < PODS; count++) starts.push(await timed(open));
      const after = await atRest();
      const each = (name) => (after[name] - before[name]) / PODS;
      const notes = [
        `${each("descriptors").toFixed(1)} descriptors each`,
        `${before.megabytes.toFixed(0)} MB with one`,
        `${(quantile(starts, 0.5) / 1000).toFixed(1)} s to the first reply`,
      ];
      return { ours: each("megabytes"), note: notes.join("; ") };
    },
  },
];
