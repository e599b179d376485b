// How long single calls take.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { median, ROOT, timed } from "./rig.js";

/** Times two shell commands in turn, from one bash, so that both meet the same machine. Milliseconds for each. */
export async function paired(rig, rounds, ours, baseline, between = ":", after = ":") {
  const time = (command) => `from=$EPOCHREALTIME; { ${command}; } >/dev/null 2>&1; echo "$from $EPOCHREALTIME"`;
  const lines = await rig.bash(
    `for round in $(seq ${rounds}); do ${time(ours)}; ${between}; ${time(baseline)}; ${after}; done`,
  );
  const times = lines
    .trim()
    .split("\n")
    .map((line) => line.split(" "))
    .map(([from, to]) => (to - from) * 1000);
  return compare(...[0, 1].map((side) => times.filter((_, index) => index % 2 === side)));
}

export function compare(ours, baseline) {
  return {
    ours: median(ours),
    baseline: median(baseline),
    ratio: median(ours.map((time, round) => time / baseline[round])),
  };
}

/** A bash in tagent and one in tmux, both 120x24 and with something on the screen. */
export async function bothShells(rig) {
  await rig.call("start", { name: "bench" });
  await rig.bash("tagent pty run bench 'ls /usr/bin | head -n 20'; tmux -f /dev/null new-session -d -x 120 -y 24 bash");
  await rig.bash(inTmux("ls /usr/bin | head -n 20"));
}

/** What tmux needs to run a command and fetch its exit code and output. */
export function inTmux(command) {
  return `tmux send-keys '${command}; echo "exit $?"; tmux wait-for -S ended' Enter; tmux wait-for ended; tmux capture-pane -p`;
}

async function inputLatency(rig, where) {
  const { id } = await rig.call("start", { shell: "bash", ...where });
  const times = [];
  for (let round = 0; round < 30; round++) {
    // The pause varies, so that the read does not fall in step with the looks.
    const { state } = await rig.call("run", {
      id,
      command: `sleep 0.${200 + round * 7}; from=$EPOCHREALTIME; read -r _; echo $from`,
    });
    const replied = performance.timeOrigin + performance.now();
    if (state !== "input") throw new Error(`the state was ${state}`);
    times.push(replied - (await rig.call("send", { id, text: "" })).output * 1000);
  }
  return { ours: median(times) };
}

async function sshLatency(rig) {
  const host = process.env.BENCH_SSH;
  const ssh = `${TAGENT_SSH_COMMAND} -S shared`;
  await rig.call("start", { name: "bench", ssh: host });
  // After a first session with a terminal, sshd no longer delays small packets. That makes the baseline much faster.
  await rig.bash(`${ssh} -M -N -f ${host} >/dev/null 2>&1; ${ssh} -tt ${host} true </dev/null`);
  try {
    return await paired(rig, 300, "tagent pty run bench 'echo hi'", `${ssh} -n ${host} true`);
  } finally {
    await rig.bash(`${ssh} -O exit ${host}`);
  }
}

async function lineLatency(rig) {
  const { id } = await rig.call("start", { shell: "bash", ssh: process.env.BENCH_SSH });
  await rig.call("run", { id, command: "python3 -q" });
  const times = [];
  for (let round = 0; round < 20; round++) {
    const send = async () => {
      const { output } = await rig.call("send", { id, text: `${round} + 1` });
      if (Number(output) !== round + 1) throw new Error(`the output was ${output}`);
    };
    times.push(await timed(send));
  }
  return { ours: median(times) };
}

async function executeLatency(rig) {
  const { sessionId } = JSON.parse(await text(await rig.request("/terminal/session")));
  const body = { command: "echo hi", sessionId, user: { id: "bench", email: "bench@example.com" } };
  const execute = async () => {
    const reply = await text(await rig.request("/execute", body));
    if (!reply.includes('"exitCode":0')) throw new Error(reply);
  };
  const [ours, baseline] = [[], []];
  for (let round = 0; round < 300; round++) {
    ours.push(await timed(execute));
    baseline.push(await timed(() => once(spawn("bash", ["-c", "echo hi"], { env: rig.env }), "close")));
  }
  return compare(ours, baseline);
}

/** From `start` to the first command's reply, both through the command line. The pauses let the spare be replaced. */
async function containerStart(rig) {
  const image = process.env.BENCH_IMAGE;
  const ours = 'session=$(tagent pty start --docker --shell bash); tagent pty run "$session" "echo hi"';
  const baseline = `box=$(docker run --detach --init '${image}' sleep 600); docker exec "$box" bash -c "echo hi"`;
  const clearUp = 'tagent pty stop "$session" >/dev/null; sleep 1.5';
  await rig.bash(`${ours}; ${clearUp}`);
  return paired(rig, 20, ours, baseline, clearUp, 'docker rm --force "$box" >/dev/null');
}

export const needsImage = process.env.BENCH_IMAGE ? undefined : "BENCH_IMAGE, an image with bash";
const needsHost = process.env.BENCH_SSH ? undefined : "BENCH_SSH, a destination";
const { TAGENT_SSH_COMMAND = "ssh", SSH_AUTH_SOCK } = process.env;

export const LATENCY = [
  {
    work: "Warm `screen`",
    against: "tmux `capture-pane`",
    target: 1.3,
    measure: (rig) => bothShells(rig).then(() => paired(rig, 300, "tagent pty screen bench", "tmux capture-pane -p")),
  },
  {
    work: "The floor for that: the same launcher, and a `node:http` server that only replies",
    against: "tmux `capture-pane`",
    async measure(rig) {
      await bothShells(rig);
      const reply = (socket) => socket.end(`HTTP/1.0 200 OK\r\n\r\n0 300\n${"x".repeat(300)}\0\0`);
      const server = createServer((request) => request.resume().on("end", () => reply(request.socket)));
      await once(server.listen(0, "127.0.0.1"), "listening");
      const address = `s/127.0.0.1:[0-9]*/127.0.0.1:${server.address().port}/`;
      await rig.bash(`mkdir floor; echo none >floor/token; sed '${address}' state/sidecar.json >floor/sidecar.json`);
      const call = "TAGENT_HOME=$HOME/floor tagent pty screen bench";
      return paired(rig, 300, call, "tmux capture-pane -p").finally(() => server.close());
    },
  },
  {
    work: "Warm `run 'echo hi'`",
    against: "tmux's three calls",
    target: 0.8,
    measure: (rig) => bothShells(rig).then(() => paired(rig, 300, "tagent pty run bench 'echo hi'", inTmux("echo hi"))),
  },
  {
    work: "The same through the Node entry",
    against: "a bare Node start",
    target: 1.5,
    async measure(rig) {
      await rig.call("start", { name: "bench" });
      await rig.bash("touch empty.cjs");
      return paired(rig, 60, `node ${ROOT}/bin/tagent.cjs pty run bench 'echo hi'`, "node empty.cjs");
    },
  },
  {
    work: "Node's floor: a script that only writes that request to a socket",
    against: "a bare Node start",
    async measure(rig) {
      await rig.call("start", { name: "bench" });
      const { url, key } = rig.address;
      const body = '{"id":"bench","command":"echo hi"}';
      const head = ["POST /v1/pty/run HTTP/1.0", "Host: 127.0.0.1", `Authorization: Bearer ${key}`];
      const request = [...head, "Content-Type: application/json", `Content-Length: ${body.length}`, "", body];
      const script = `const socket = require("node:net").connect(${new URL(url).port}, "127.0.0.1");
        socket.on("data", (reply) => require("node:fs").writeSync(1, reply));
        socket.write(${JSON.stringify(request.join("\r\n"))});`;
      writeFileSync(join(rig.directory, "request.cjs"), script);
      await rig.bash(`touch empty.cjs; node request.cjs | grep '"exit_code":0'`);
      return paired(rig, 60, "node request.cjs", "node empty.cjs");
    },
  },
  {
    work: "Warm `run 'echo hi'` through ssh",
    against: "`ssh host true` on a shared connection",
    target: 1,
    needs: needsHost,
    settings: { TAGENT_SSH_COMMAND, SSH_AUTH_SOCK },
    measure: sshLatency,
  },
  {
    work: "A line of Python's REPL through ssh, with 100 ms added to each round trip",
    target: 800,
    needs: needsHost,
    settings: {
      TAGENT_SSH_COMMAND: `${TAGENT_SSH_COMMAND} -o 'ProxyCommand=node ${ROOT}/bench/delay.js %h %p 100'`,
      SSH_AUTH_SOCK,
    },
    measure: lineLatency,
  },
  {
    work: "First call, with the sidecar's start",
    against: "a bare Node start",
    target: 15,
    async measure(rig) {
      const stop = "tagent pty server stop >/dev/null; sleep 0.1";
      await rig.bash(`touch empty.cjs; ${stop}`);
      return paired(rig, 15, "tagent pty start", "node empty.cjs", stop);
    },
  },
  {
    work: "From a blocking read to the `input` reply, on the host",
    target: 60,
    measure: (rig) => inputLatency(rig, {}),
  },
  {
    work: "The same in a container",
    target: 100,
    needs: needsImage,
    measure: (rig) => inputLatency(rig, { image: process.env.BENCH_IMAGE }),
  },
  {
    work: "A container session, from `start` to the first command's reply",
    against: "`docker run` and `docker exec`",
    target: 1.3,
    needs: needsImage,
    settings: { TAGENT_IMAGE: process.env.BENCH_IMAGE },
    measure: containerStart,
  },
  {
    work: "A container session from the warm pool",
    against: "`docker run` and `docker exec`",
    target: 0.5,
    needs: needsImage,
    settings: { TAGENT_IMAGE: process.env.BENCH_IMAGE, TAGENT_WARM_POOL: "1" },
    measure: containerStart,
  },
  {
    work: "`POST /execute` of `echo hi` on the host",
    against: "a bare spawn from Node",
    target: 2,
    settings: { TAGENT_RUNTIME: "local" },
    measure: executeLatency,
  },
  {
    work: "The same while a terminal is open",
    against: "a bare spawn from Node",
    target: 2,
    settings: { TAGENT_RUNTIME: "local" },
    measure: (rig) => rig.call("start").then(() => executeLatency(rig)),
  },
];
