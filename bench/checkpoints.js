// How long it takes to save a box, and to get a first reply from a fork or after a restore.
import { pathToFileURL } from "node:url";
import { compare, needsImage, paired } from "./latency.js";
import { ROOT, timed } from "./rig.js";

const ROUNDS = 20;
const IMAGE = process.env.BENCH_IMAGE;
const BARE_START = `bare=$(docker run --detach --init '${IMAGE}' sleep 600); docker exec "$bare" bash -c "echo hi"`;
const BARE_END = 'docker rm --force "$bare" >/dev/null';

/** The box `work`, with a small change, the checkpoint `saved` and the terminal `shell`. */
function withBox(rig) {
  return rig.bash(`tagent box create work; tagent pty start --box work --name shell --shell bash
    tagent pty run shell 'date >/file'; tagent box checkpoint work saved`);
}

/** `checkpoint` gets the commands of the baseline: the one that is timed, and one that removes what that has made. */
async function besideCommit(rig, checkpoint) {
  await withBox(rig);
  const bare = (await rig.bash(`docker run --detach --init '${IMAGE}' sh -c 'date >/file; sleep 600'`)).trim();
  const image = `tagent-bench-${process.pid}`;
  try {
    return await checkpoint(`docker commit ${bare} ${image}`, `docker rmi ${image} >/dev/null`);
  } finally {
    await rig.bash(`docker rm --force ${bare}`);
  }
}

/** Like `paired`, but tagent's side is a call of the typed client. `between` is not timed. */
async function throughClient(rig, call, baseline, after, between = async () => {}) {
  const { connect } = await import(pathToFileURL(`${ROOT}/dist/index.js`).href);
  const client = await connect({ env: rig.env });
  const [ours, bare] = [[], []];
  for (let round = 0; round < ROUNDS; round++) {
    ours.push(await timed(() => call(client)));
    await between(client);
    bare.push((await paired(rig, 1, ":", baseline, ":", after)).baseline);
  }
  return compare(ours, bare);
}

const FIRST_REPLY = 'session=$(tagent pty start --box other --shell bash); tagent pty run "$session" "echo hi"';
const REMOVE_FORK = "tagent box remove other";
const row = (work, against, measure) => ({
  work,
  against,
  measure,
  target: 1.3,
  needs: needsImage,
  settings: { TAGENT_IMAGE: IMAGE },
});
const ofStart = (work, measure) =>
  row(work, "`docker run` and `docker exec`", (rig) => withBox(rig).then(() => measure(rig)));

export const CHECKPOINTS = [
  row("`box checkpoint` of a small change", "`docker commit`", (rig) =>
    besideCommit(rig, (commit, after) => paired(rig, ROUNDS, "tagent box checkpoint work", commit, ":", after)),
  ),
  row("That checkpoint through the client", "`docker commit`", (rig) =>
    besideCommit(rig, (commit, after) =>
      throughClient(rig, (client) => client.box("work").checkpoint(), commit, after),
    ),
  ),
  ofStart("`box fork` of a checkpoint, to the first command's reply", (rig) =>
    paired(
      rig,
      ROUNDS,
      `tagent box fork work other --checkpoint saved; ${FIRST_REPLY}`,
      BARE_START,
      REMOVE_FORK,
      BARE_END,
    ),
  ),
  ofStart("That fork through the client", (rig) => {
    const fork = async (client) => {
      const other = await client.box("work").fork("other", { checkpoint: "saved" });
      await (await other.start({ shell: "bash" })).run("echo hi");
    };
    return throughClient(rig, fork, BARE_START, BARE_END, (client) => client.box("other").remove());
  }),
  ofStart("`box fork` of the files as they are, which saves them first", (rig) =>
    paired(rig, ROUNDS, `tagent box fork work other; ${FIRST_REPLY}`, BARE_START, REMOVE_FORK, BARE_END),
  ),
  ofStart("`box restore`, to the first command's reply", (rig) =>
    paired(
      rig,
      ROUNDS,
      'tagent box restore work saved; tagent pty run shell "echo hi"',
      BARE_START,
      "sleep 0.5",
      BARE_END,
    ),
  ),
  ofStart("That restore through the client", (rig) => {
    const restore = async (client) => {
      await client.box("work").restore("saved");
      await client.terminal("shell").run("echo hi");
    };
    return throughClient(rig, restore, BARE_START, BARE_END, () => rig.bash("sleep 0.5"));
  }),
];
