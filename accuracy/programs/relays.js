// Programs that pass the terminal on to another. They always read it, whatever the program behind them does.
import { done, input, run, secret, send } from "../moments.js";
import { IMAGE } from "../set-up.js";
import { startSshd } from "../sshd.js";

const DOCKER_RUN = `docker run -it --rm --network none`;

/** For a shell behind a relay, whose prompt matches `prompt`. The last moment ends that shell with code 3. */
const behindRelay = (prompt, ending = done(3)) => [
  [send("printf 'Migrating... '; sleep 2; expr 111 \\* 7"), input("777", prompt)],
  [send("sleep 1; expr 111 \\* 8"), input("888", prompt)],
  [send("printf '%s? [y/N] ' Proceed; read answer"), input("Proceed? [y/N]")],
  [send("y"), input(prompt)],
  [send("printf '%s: ' Password; read -s word; echo"), secret("Password:")],
  [send("open-sesame"), input(prompt)],
  [send("exit 3"), ending],
];
const PROMPT = /[$#] ?$/m;

export const RELAYS = [
  {
    name: "script",
    env: { SHELL: "/bin/bash" },
    moments: [
      [run(`script -qec "printf 'Migrating... '; sleep 2; exit 3" /dev/null`), done(3)],
      [run("script -qe /dev/null"), input(PROMPT)],
      ...behindRelay(PROMPT),
    ],
  },
  {
    name: "ssh",
    check: "ssh -V",
    prepare: `
      ${startSshd("AuthenticationMethods publickey")}
      cat >config <<END
      Host server
        HostName 127.0.0.1
        Port $PORT
        User tester
        IdentityFile $HOME/key
        IdentityAgent none
        UserKnownHostsFile $HOME/known-hosts
      END`,
    moments: [
      [run("ssh -F config server"), input("continue connecting")],
      [send("yes"), secret("Enter passphrase for key")],
      [send("open-sesame"), input(PROMPT)],
      ...behindRelay(PROMPT),
      [run(`ssh -F config -t server "printf 'Migrating... '; sleep 2; exit 3"`), secret("Enter passphrase for key")],
      [send("open-sesame"), done(3, "Migrating...")],
      [run(`ssh -F config server "printf 'Migrating... '; sleep 2; exit 3"`), secret("Enter passphrase for key")],
      [send("open-sesame"), done(3, "Migrating...")],
    ],
  },
  {
    name: "docker",
    only: "host",
    alsoNeeds: "container",
    check: `docker image inspect ${IMAGE}`,
    moments: [
      [run(`${DOCKER_RUN} ${IMAGE} sh -c 'sleep 2; exit 3'`), done(3)],
      [run(`${DOCKER_RUN} --user guest ${IMAGE} sudo sh -c 'sleep 1; exit 3'`), secret("password for guest:")],
      [send("open-sesame"), done(3)],
      [run(`${DOCKER_RUN} ${IMAGE} bash`), input(PROMPT)],
      ...behindRelay(PROMPT),
    ],
  },
  {
    name: "tmux",
    check: "tmux -V",
    env: { SHELL: "/bin/bash" },
    moments: [
      [run("tmux -f /dev/null new-session bash"), input(PROMPT, "[0]")],
      ...behindRelay(PROMPT, done(0, "exited")),
    ],
  },
];
