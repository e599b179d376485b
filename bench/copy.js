// A box's copy of a directory.
import { randomBytes } from "node:crypto";
import { mkdirSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { paired } from "./latency.js";

const { BENCH_IMAGE } = process.env;
const FILES = 20_000;
const common = {
  needs: BENCH_IMAGE ? undefined : "BENCH_IMAGE, an image with bash",
  settings: { TAGENT_IMAGE: BENCH_IMAGE },
};
const EDIT = `session=$(tagent pty start --box work); tagent pty run "$session" 'echo more >>0/0.txt'; tagent pty stop "$session"`;

/** Files of 2 KB, 50 to a directory. */
function writeTree(rig) {
  for (let number = 0; number < FILES; number++) {
    const directory = join(rig.directory, "tree", String(Math.floor(number / 50)));
    mkdirSync(directory, { recursive: true });
    writeFileSync(join(directory, `${number}.txt`), randomBytes(1024).toString("hex"));
  }
}

async function timeDiff(rig, name, prepare) {
  writeTree(rig);
  try {
    const patch = await rig.bash(`tagent box create work --copy tree; ${EDIT}; ${prepare}; tagent box diff ${name}`);
    if (!patch.includes("more\n")) throw new Error(`The patch lacks the change:\n${patch}`);
    return { ours: (await paired(rig, 9, `tagent box diff ${name}`, ":")).ours };
  } finally {
    await rig.bash("tagent box remove --all");
  }
}

export const COPY = [
  {
    ...common,
    work: "`box create --copy` of 20,000 files",
    against: "`docker run` and `docker cp`",
    target: 1.5,
    async measure(rig) {
      writeTree(rig);
      const baseline = `box=$(docker run --detach --init '${BENCH_IMAGE}' sleep 600); docker cp tree "$box:/app"`;
      const [remove, removeBaseline] = ["tagent box remove work", 'docker rm --force "$box" >/dev/null'];
      return paired(rig, 5, "tagent box create work --copy tree", baseline, remove, removeBaseline);
    },
  },
  {
    ...common,
    work: "`box diff` of one changed file among those",
    target: 1000,
    measure: (rig) => timeDiff(rig, "work", ":"),
  },
  {
    ...common,
    work: "`box diff` in a fork of that box",
    target: 1000,
    measure: (rig) => timeDiff(rig, "fork", "tagent box fork work fork"),
  },
];
