import { describe, expect, test } from "vitest";
import { ENTRIES, sharedUser } from "../support/tagent.ts";

const user = sharedUser();
const LOOK = "echo $(umask) $(ulimit -Ss) $FIRST $TAGENT_PROCESS_SETTINGS; [[ $PATH != *first-venv* ]]";

/** Starts a session from a shell that has run `setUp`. */
async function startAfter(setUp: string, entry = ENTRIES.launcher) {
  const { stdout } = await user.tagent([`${setUp}; "$0" "$@" pty start`, ...entry], { entry: ["bash", "-c"] });
  return stdout.trim();
}

describe("whoever has started the sidecar", () => {
  const first = () => startAfter("umask 0; ulimit -Ss 5000; export FIRST=yes PATH=/first-venv:$PATH");

  test.each(Object.entries(ENTRIES))(
    "a caller's session has that caller's umask and limits: %s",
    async (_name, entry) => {
      expect((await user.json("run", await first(), LOOK)).output).toBe("0000 5000 yes\n");
      const id = await startAfter("umask 077; ulimit -Ss 6000", entry);
      expect(await user.json("run", id, LOOK)).toMatchObject({ output: "0077 6000\n", exit_code: 0 });
    },
  );

  test("a session or a job that is started over HTTP gets none of that caller's variables", async () => {
    await first();
    const { id } = await (await user.fetch("/v1/pty/start", { json: { shell: "bash" } })).json();
    const seen = await user.json("run", id, `echo $HOME; ${LOOK}`);
    expect(seen).toMatchObject({ output: expect.stringMatching(`^${user.home}\n0022 \\w+\n$`), exit_code: 0 });
    const job = await (
      await user.fetch("/execute?wait=60", { json: { command: "echo first=$FIRST.; node -p 6*7" } })
    ).json();
    expect(job.output.map(({ data }) => data).join("")).toMatch(/first=\..*42/s);
  });
});
