// Sets up real MCP clients as docs/agents.md says, has a scripted model use tagent through them, and checks what it saw.
import assert from "node:assert/strict";
import { execFile, execFileSync } from "node:child_process";
import { mkdirSync, mkdtempSync, readFileSync, rmSync } from "node:fs";
import { dirname, join } from "node:path";
import { parseArgs, promisify } from "node:util";
import { ROOT } from "../../bench/rig.js";
import { AGENTS } from "../agents.js";
import { installFromNpm, MODULES } from "../set-up.js";
import { SCENES } from "./scenes.js";

const SCENE_TIMEOUT_MS = 300_000;
const DOCS = readFileSync(join(ROOT, "docs/agents.md"), "utf8");
const PATH = [
  join(ROOT, "bin"),
  join(ROOT, "accuracy/tools"),
  `${MODULES}/.bin`,
  dirname(process.execPath),
  "/usr/sbin:/usr/bin:/bin",
];
/** In a PID namespace of its own, all that a scene has started ends with it. */
const ISOLATED = ["--map-root-user", "--pid", "--fork", "--kill-child", "--mount-proc", "offline"];

const { values: flags, positionals } = parseArgs({ allowPositionals: true, options: { verbose: { type: "boolean" } } });
const names = positionals.length > 0 ? positionals : Object.keys(AGENTS);
if (!names.every((name) => name in AGENTS)) {
  console.error(`Usage: npm run clients -- [${Object.keys(AGENTS).join("|")}]... [--verbose]`);
  process.exit(2);
}
execFileSync(
  "sh",
  ["-ec", "for p in ip python3 vim whiptail; do command -v $p || { echo $p is missing >&2; exit 1; }; done"],
  {
    env: { PATH: PATH.join(":") },
  },
);
installFromNpm();

for (const report of await Promise.all(names.map(check))) console.log(report);

async function check(name) {
  const lines = [];
  let version;
  for (const scene of SCENES.filter(({ only = name }) => only === name)) {
    const saw = await play(AGENTS[name], scene).catch((error) => ({ results: [], failure: error.message }));
    version ??= saw.version;
    if (saw.failure) lines.push(verdict(scene.name, () => assert.fail(saw.failure)));
    if (scene.prompt) {
      lines.push(
        verdict("the instructions", () => assert.ok(scene.prompt.test(JSON.stringify(saw.request)), "not shown")),
      );
    }
    for (const [index, [label, [, , expect]]] of Object.entries(scene.calls).entries()) {
      const text = saw.results[index] ?? "";
      lines.push(verdict(`${scene.name}: ${label} (${Buffer.byteLength(text)} bytes)`, () => expect(text, name)));
      if (flags.verbose) lines.push(text.slice(0, 1500).replace(/^/gm, "        "));
    }
  }
  return [`${AGENTS[name].title} ${version}`, ...lines].join("\n");
}

function verdict(label, test) {
  try {
    test();
    return `  ok    ${label}`;
  } catch (error) {
    process.exitCode = 1;
    return `  WRONG ${label}: ${error.message.slice(0, 1000)}`;
  }
}

/** Returns the model's last request, the tools' results in it, and the client's version. */
async function play({ title, prepare, command, headless }, scene) {
  // Codex's sandbox leaves /tmp writable, and a real home is not there.
  const home = mkdtempSync("/var/tmp/tagent-clients-");
  mkdirSync(join(home, "project"));
  const env = {
    ...{ PATH: PATH.join(":"), HOME: home, SHELL: "/bin/bash", LANG: "C.UTF-8", PORT: "8080", ...scene.env },
    TOOL_CALLS: JSON.stringify(Object.values(scene.calls).map(([tool, args]) => [tool, args])),
    MODEL_SAW: join(home, "saw.json"),
  };
  const script = [
    prepare,
    "cd project",
    (scene.edit ?? String)(documented(scene.follows ?? `**${title}**`)),
    scene.prepare ?? "",
    `${command} --version >~/version`,
    `${command} ${headless} </dev/null`,
  ].join("\n");
  try {
    const options = { cwd: home, env, timeout: SCENE_TIMEOUT_MS, killSignal: "SIGKILL", maxBuffer: 2 ** 26 };
    await promisify(execFile)("unshare", [...ISOLATED, "bash", "-ec", script], options);
    const [version] = /\d+(\.\d+)+/.exec(readFileSync(join(home, "version"), "utf8"));
    return { ...JSON.parse(readFileSync(env.MODEL_SAW, "utf8")), version };
  } finally {
    rmSync(home, { recursive: true, force: true });
  }
}

/** A shell script that follows a paragraph of the docs: it runs the block below, or adds it to the file that is named. */
function documented(opening) {
  const [, paragraph, language, block] = /^(.*?)\n\n```(\w+)\n(.*?)```/s.exec(
    DOCS.slice(DOCS.indexOf(`\n${opening}`) + 1),
  );
  if (language === "sh") return block;
  const [, path] = /`(~\/.*?)`/.exec(paragraph);
  return `mkdir -p ${dirname(path)}; cat >>${path} <<'END'\n${block}END`;
}
