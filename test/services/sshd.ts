// A real sshd that stands for another machine, called `box`. It has this machine's programs, but namespaces of its own:
// other processes, terminals, accounts, homes and temporary directories. So no test can pass by looking at this host's
// /proc or /tmp. The network is shared.

import { execFile, execFileSync, spawnSync } from "node:child_process";
import { existsSync, mkdtempSync, readFileSync, writeFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { join } from "node:path";
import { promisify } from "node:util";
import { type Link, startLink } from "./link.ts";
import { canRun, onFreePort, startServer } from "./programs.ts";

const SSHD = "/usr/sbin/sshd";
const NAMESPACES = ["--pid", "--mount", "--uts"];

/** Of every account but root. */
export const PASSWORD = "open-sesame";

/**
 * Each account with its login shell. `dev` is the default, and may use sudo freely. `guest` has no key, and sudo asks
 * for its password too. `root` can log in with the key as well.
 */
const ACCOUNTS = { dev: "bash", guest: "bash", zsh: "zsh", fish: "fish", dash: "dash", tcsh: "tcsh" };
const FIRST_UID = 61_000;

/** Runs as the first process of the namespaces. `$1` holds the files, and is hidden once /tmp is replaced. */
const BOOT = `set -e
mount -t tmpfs -o mode=755 box /run
cp -R "$1" /run/box; chmod 755 /run/box; mkdir /run/sshd; cd /run/box
for directory in /tmp /var/tmp /dev/shm; do mount -t tmpfs -o mode=1777 box $directory; done
for directory in /home /root /var/log; do mount -t tmpfs -o mode=755 box $directory; done
mount -t devpts -o newinstance,ptmxmode=666,mode=620,gid=5 box /dev/pts
mount --bind /dev/pts/ptmx /dev/ptmx
chmod 644 passwd group hosts key.pub; chmod 600 shadow; chmod 440 sudoers
for file in passwd group shadow hosts sudoers; do [ ! -e /etc/$file ] || mount --bind $file /etc/$file; done
for name in ${Object.keys(ACCOUNTS).join(" ")}; do install -d -o $name -g $name /home/$name; done
# Without this file, zsh greets a new user with a menu.
install -o zsh -g zsh -m 644 /dev/null /home/zsh/.zshrc
touch /var/log/lastlog; echo box >/proc/sys/kernel/hostname
cd /; exec ${SSHD} -D -e -f /run/box/sshd_config -p "$2"`;

export interface Sshd {
  port: number;
  /** Its root directory, as this host reaches it. */
  root: string;
  /** For `ssh -F`. It makes `box` and `<account>@box` lead here, with the key and the known host key. */
  config: string;
  knownHosts: string;
  /** Another config. Its `lines` come first, so they override the usual ones. */
  configWith(...lines: string[]): string;
  /** A config in which `box` is reached through a jump host. That is `box` too, with these `lines` before the usual. */
  jumpConfig(...lines: string[]): string;
  /** A way here that can be slow and can fail, with a config that takes it. */
  link(roundTripMs?: number): Promise<Link & { config: string }>;
  /** Runs a script there as root, without ssh, and gives its output. */
  run(script: string): Promise<string>;
  stop(): Promise<void>;
}

export function whyNoSshd(): string | undefined {
  if (!existsSync(SSHD)) return `${SSHD} is not installed`;
  const missing = ["ssh", "ssh-keygen", "openssl", "unshare", "nsenter", "setpriv"].filter((name) => !canRun(name));
  if (missing.length > 0) return `a private sshd needs ${missing.join(", ")} on PATH`;
  const { status } = spawnSync("unshare", [...NAMESPACES, "--fork", "--mount-proc", "true"]);
  return status === 0 ? undefined : "only root, with the right to make namespaces, can start a private sshd";
}

/** `settings` are lines of sshd_config, or whole `Match` blocks. Guard with `available("sshd")`. */
export async function startSshd(...settings: string[]): Promise<Sshd> {
  const directory = mkdtempSync("/tmp/tagent-sshd-");
  writeServerFiles(directory, settings);
  // A waiting unshare ignores TERM.
  const unshare = ["--pdeathsig", "KILL", "unshare", ...NAMESPACES, "--kill-child", "--mount-proc"];
  const [server, port] = await onFreePort((free) =>
    startServer(["setpriv", ...unshare, "sh", "-c", BOOT, "sh", directory, String(free)], /Server listening/),
  );
  const { pid } = server.process;
  const init = readFileSync(`/proc/${pid}/task/${pid}/children`, "utf8").trim();

  const knownHosts = join(directory, "known_hosts");
  writeFileSync(knownHosts, `box ${readFileSync(join(directory, "host_key.pub"), "utf8")}`);
  let configs = 0;
  const configWith = (...lines: string[]): string => {
    const path = join(directory, `config-${configs++}`);
    const usual = [
      ...["Host box jump", "HostName 127.0.0.1", `Port ${port}`, "User dev", "HostKeyAlias box"],
      ...[`IdentityFile ${directory}/key`, "IdentitiesOnly yes", "IdentityAgent none"],
      ...[`UserKnownHostsFile ${knownHosts}`, "GlobalKnownHostsFile /dev/null"],
      // The default, sntrup761, takes a fifth of a second for each login.
      "KexAlgorithms curve25519-sha256",
      // A mistyped name must not reach the network.
      ...["Host * !box !jump", "ProxyCommand false"],
    ];
    writeFileSync(path, `${[...lines, ...usual].join("\n")}\n`);
    return path;
  };

  const links: Link[] = [];
  return {
    port,
    root: `/proc/${init}/root`,
    config: configWith(),
    knownHosts,
    configWith,
    jumpConfig: (...lines: string[]): string => configWith("Host box", "ProxyJump jump", "Host jump", ...lines),
    async link(roundTripMs?: number): Promise<Link & { config: string }> {
      const link = await startLink(port, roundTripMs);
      links.push(link);
      return Object.assign(link, { config: configWith(`Port ${link.port}`) });
    },
    run: async (script) =>
      (await promisify(execFile)("nsenter", ["--target", init, ...NAMESPACES, "sh", "-c", script])).stdout,
    async stop(): Promise<void> {
      await Promise.all(links.map((link) => link.close()));
      await server.end("SIGKILL");
      await rm(directory, { recursive: true, force: true });
    },
  };
}

function writeServerFiles(directory: string, settings: string[]): void {
  for (const key of ["host_key", "key"]) {
    execFileSync("ssh-keygen", ["-q", "-t", "ed25519", "-N", "", "-C", "", "-f", join(directory, key)]);
  }
  const hash = execFileSync("openssl", ["passwd", "-6", PASSWORD], { encoding: "utf8" }).trim();
  const accounts = Object.entries(ACCOUNTS).map(([name, shell], index) => ({ name, shell, id: FIRST_UID + index }));
  const files = {
    passwd: [
      "root:x:0:0::/root:/bin/bash",
      "sshd:x:100:65534::/run/sshd:/usr/sbin/nologin",
      "nobody:x:65534:65534::/nonexistent:/usr/sbin/nologin",
      ...accounts.map(({ name, shell, id }) => `${name}:x:${id}:${id}::/home/${name}:/bin/${shell}`),
    ],
    group: ["root:x:0:", "tty:x:5:", "nogroup:x:65534:", ...accounts.map(({ name, id }) => `${name}:x:${id}:`)],
    shadow: ["root:*:19000::::::", ...accounts.map(({ name }) => `${name}:${hash}:19000::::::`)],
    hosts: ["127.0.0.1 localhost box"],
    sudoers: ["Defaults use_pty", "root,dev ALL=(ALL:ALL) NOPASSWD: ALL", "guest ALL=(ALL:ALL) ALL"],
    sshd_config: [
      ...settings.filter((line) => !line.startsWith("Match ")),
      ...["ListenAddress 127.0.0.1", "HostKey /run/box/host_key", "AuthorizedKeysFile /run/box/key.pub"],
      ...[
        "PidFile none",
        "KbdInteractiveAuthentication no",
        "UsePAM no",
        "PrintMotd no",
        "PrintLastLog no",
        "AcceptEnv LANG LC_*",
        "MaxStartups 100",
      ],
      ...["Match User guest", "PubkeyAuthentication no"],
      ...settings.filter((line) => line.startsWith("Match ")),
    ],
  };
  for (const [name, lines] of Object.entries(files)) writeFileSync(join(directory, name), `${lines.join("\n")}\n`);
}
