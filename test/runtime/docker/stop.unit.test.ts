import { expect, test } from "vitest";
import { areIncidental } from "../../../src/runtime/docker/stop.ts";

const STARTUP =
  "C /usr, C /usr/sbin, A /usr/sbin/docker-init, C /root, A /root/.zcompdump-a1-5.9.zwc, A /mnt, A /mnt/in";

test.each([
  [true, "A /root/.zsh_history"],
  [true, "C /tmp, A /tmp/.tagent-1, A /tmp/.tagent-1/rc"],
  [true, "C /root/.oh-my-zsh, C /root/.oh-my-zsh/cache, A /root/.oh-my-zsh/cache/completions"],
  [false, "A /root/empty"],
  [false, "C /etc"],
  [false, "C /bin, D /bin/ls"],
  [false, "C /root/.zshrc"],
  [false, "D /root/.bash_history"],
  [false, "A /root/.zcompdump.d, A /root/.zcompdump.d/notes"],
  [false, "A /mnt/beside"],
  [false, "C /tmp, A /tmp/notes"],
])("%s: nothing of a user's is in %s", (expected, diff) => {
  const changes = `${STARTUP}, ${diff}`
    .split(", ")
    .map((line) => ({ Kind: "CAD".indexOf(line[0]), Path: line.slice(2) }));
  expect(areIncidental(changes, ["/mnt/in"])).toBe(expected);
});
