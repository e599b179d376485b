import { afterAll, beforeAll } from "vitest";
import { type Sshd, startSshd } from "../../services/sshd.ts";
import { verbsOf } from "../../support/steps.ts";
import type { User } from "../../support/tagent.ts";

/** An sshd for the current `describe`. `settings` are lines of its sshd_config. */
export function sharedSshd(...settings: string[]) {
  const box = {} as Sshd;
  beforeAll(async () => void Object.assign(box, await startSshd(...settings)));
  afterAll(() => box.stop?.());
  return box;
}

/** The environment of a caller whose ssh reads this config. */
export function through(config: string) {
  return { TAGENT_SSH_COMMAND: `ssh -F '${config}'` };
}

/** A session on `box`, unless the flags name another destination. */
export async function login(user: User, config: string, ...flags: string[]) {
  const env = through(config);
  const { stdout, stderr, status } = await user.tagent(["pty", "start", "--ssh", "box", ...flags], { env });
  if (status !== 0) throw new Error(stderr);
  return verbsOf(user, stdout.trim());
}

/** The processes of ordinary accounts there, and the temporary files other than fish's own. */
export function leftovers(box: Sshd) {
  return box.run(
    "ps -e -o uid=,stat=,args= | awk '$1 > 60000 && $2 !~ /Z/'; find /tmp /var/tmp /dev/shm -mindepth 1 -maxdepth 1 ! -name fish.fish",
  );
}
