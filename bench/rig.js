// What the benchmark and the soak share: a sidecar of their own, and ways to look at it.
import { execFile } from "node:child_process";
import { mkdtempSync, readdirSync, readFileSync, rmSync } from "node:fs";
import { Agent, request } from "node:http";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { text } from "node:stream/consumers";
import { promisify } from "node:util";

export const ROOT = join(import.meta.dirname, "..");

export class Rig {
  directory = mkdtempSync(join(tmpdir(), "tagent-bench-"));
  #agent = new Agent({ keepAlive: true });

  /** A bare environment: NODE_EXTRA_CA_CERTS, for one, slows every Node start. */
  constructor(settings = {}) {
    this.env = {
      PATH: `${join(ROOT, "bin")}:${process.env.PATH}`,
      HOME: this.directory,
      SHELL: "/bin/bash",
      LANG: "C.UTF-8",
      HISTFILE: "/dev/null",
      TMUX_TMPDIR: this.directory,
      TAGENT_HOME: join(this.directory, "state"),
      DOCKER_HOST: process.env.DOCKER_HOST,
      ...settings,
    };
  }

  async bash(script) {
    const options = { env: this.env, cwd: this.directory, maxBuffer: 2 ** 26 };
    return (await promisify(execFile)("bash", ["-ec", script], options)).stdout;
  }

  get server() {
    const read = (name) => readFileSync(join(this.env.TAGENT_HOME, name), "utf8");
    return { ...JSON.parse(read("sidecar.json")), key: read("token").trim() };
  }

  async start() {
    await this.bash("tagent pty server start");
    this.address = this.server;
    return this;
  }

  /** Resolves when the response begins. */
  request(path, body, signal) {
    const { url, key } = this.address;
    const headers = { authorization: `Bearer ${key}`, ...(body && { "content-type": "application/json" }) };
    return new Promise((resolve, reject) => {
      request(url + path, { method: body ? "POST" : "GET", headers, signal, agent: this.#agent }, resolve)
        .on("error", reject)
        .end(body && JSON.stringify(body));
    });
  }

  async call(verb, input = {}, signal = undefined) {
    const reply = JSON.parse(await text(await this.request(`/v1/pty/${verb}`, input, signal)));
    if (!reply.ok) throw new Error(`${verb}: ${reply.error}`);
    return reply;
  }

  /** The sidecar's memory in MB, now and at its peak, with its descriptors and threads. */
  usage() {
    const { pid } = this.address;
    const status = readFileSync(`/proc/${pid}/status`, "utf8");
    const field = (name) => Number(new RegExp(`^${name}:\\s*(\\d+)`, "m").exec(status)[1]);
    return {
      megabytes: field("VmRSS") / 1024,
      peakMegabytes: field("VmHWM") / 1024,
      descriptors: readdirSync(`/proc/${pid}/fd`).length,
      threads: field("Threads"),
      wakeUps: field("voluntary_ctxt_switches"),
    };
  }

  /** Closes the connections that are kept alive. */
  hangUp() {
    this.#agent.destroy();
  }

  async dispose() {
    this.hangUp();
    await this.bash("tagent box remove --all; tagent pty server stop; tmux kill-server 2>/dev/null || true");
    rmSync(this.directory, { recursive: true, force: true });
  }
}

export function quantile(values, share) {
  return values.toSorted((one, other) => one - other)[Math.min(values.length - 1, Math.floor(values.length * share))];
}

export const median = (values) => quantile(values, 0.5);

export async function timed(work) {
  const started = performance.now();
  await work();
  return performance.now() - started;
}
