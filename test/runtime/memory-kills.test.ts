import { execFileSync } from "node:child_process";
import { expect, test } from "vitest";
import { MemoryKills } from "../../src/runtime/remote/memory-kills.ts";
import { newUser } from "../support/tagent.ts";

test.each([
  ["v1", "memory/memory.oom_control", "oom_kill_disable 0\nunder_oom 0\noom_kill COUNT\n"],
  ["v2", "memory.events", "low 0\nmax 35\noom 4\noom_kill COUNT\noom_group_kill 0\n"],
])("each kill for lack of memory is told once under cgroup %s", async (_version, file, events) => {
  const user = newUser();
  const show = `show() { cat "${user.home}$1" 2>/dev/null; }`;
  const run = async (script: string) => ({
    status: 0,
    output: String(execFileSync("sh", ["-c", `${show}; ${script}`])),
  });
  const kills = new MemoryKills({ run });
  const told = [];
  for (const count of ["0", "2", "2", "3"]) {
    user.writeFile(`sys/fs/cgroup/${file}`, events.replace("COUNT", count));
    told.push(await kills.take());
  }
  expect(told).toEqual([false, true, false, true]);
});
