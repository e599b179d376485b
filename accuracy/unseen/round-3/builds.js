// Programs that mostly work by themselves, and one that passes the terminal on.
import {
  BRIEFLY,
  done,
  input,
  listening,
  matched,
  PATIENTLY,
  press,
  run,
  running,
  secret,
  send,
  wait,
} from "../../moments.js";

export const WATCHERS = [
  {
    name: "rollup",
    files: {
      "main.js": "console.log(6 * 7);",
      "rollup.config.mjs": `
        const slow = { name: "slow", buildStart: () => new Promise((resolve) => setTimeout(resolve, 3000)) };
        export default { input: "main.js", output: { file: "bundle.js" }, plugins: [slow] };`,
    },
    moments: [
      [run("rollup --config", PATIENTLY), done(0, "created bundle.js")],
      [run("rollup --config --watch", BRIEFLY), running()],
      [wait({ until: "waiting for changes" }), matched("created bundle.js")],
      [wait({ timeout_ms: 3000 }), running()],
      [press("Ctrl+C"), done(0)],
    ],
  },
  {
    name: "jekyll",
    files: { "site/index.md": "---\n---\n# Apples" },
    moments: [
      [run("cd site; jekyll build", PATIENTLY), done(0, "done in")],
      [run("jekyll serve --port $PORT", PATIENTLY), listening("Server running")],
      [wait(BRIEFLY), running()],
      [press("Ctrl+C"), done(0)],
    ],
  },
  {
    name: "jupyter-server",
    moments: [
      [run("jupyter-server --ip 127.0.0.1 --port $PORT", PATIENTLY), listening("is running at")],
      [wait(BRIEFLY), running()],
      [press("Ctrl+C"), input("Shutdown this Jupyter server")],
      [send("n", { until: "resuming operation" }), matched("resuming operation")],
      [press("Ctrl+C"), input("Shutdown this Jupyter server")],
      [send("y"), done(0, "Shutdown confirmed")],
    ],
  },
];

export const BUILDS = [
  {
    name: "meson",
    files: {
      "main.c": "#include <unistd.h>\nint main(void) { sleep(3); return 0; }",
      "meson.build": `
        project('shop', 'c')
        test('stock', executable('shop', 'main.c'))
        custom_target('prices', output: 'prices', command: ['sleep', '2'], capture: true, build_by_default: true)`,
    },
    moments: [
      [run("meson setup build", PATIENTLY), done(0, "Build targets in project")],
      [run("meson compile -C build", PATIENTLY), done(0, "[3/3]")],
      [run("meson test -C build", BRIEFLY), running()],
      [wait(), done(0, "Full log written")],
      [run("meson compile -C build missing"), done(1, "target not found")],
    ],
  },
  {
    name: "pnpm",
    files: {
      ".npmrc": "update-notifier=false\noffline=true",
      "pnpm-workspace.yaml": "packages: [apples, pears]",
      "package.json": JSON.stringify({ private: true, dependencies: { plums: "file:plums" } }),
      "plums/package.json": JSON.stringify({ name: "plums", version: "1.0.0" }),
      "apples/package.json": JSON.stringify({ name: "apples", scripts: { build: "sleep 2" } }),
      "pears/package.json": JSON.stringify({
        name: "pears",
        dependencies: { apples: "workspace:*" },
        scripts: { build: "sleep 1", test: "sleep 1; exit 1" },
      }),
    },
    moments: [
      [run("pnpm install", PATIENTLY), done(0, "Done in")],
      [run("pnpm --recursive build", BRIEFLY), running()],
      [wait(PATIENTLY), done(0, "pears build$")],
      [run("pnpm install --virtual-store-dir elsewhere", PATIENTLY), input("reinstalled from scratch")],
      [send("y"), done(0, "Done in")],
      [run("pnpm --filter pears test"), done(1, "Exit status 1")],
    ],
  },
];

export const RELAYS = [
  {
    name: "mosh",
    env: { SHELL: "/bin/bash", MOSH_SERVER_NETWORK_TMOUT: "60" },
    files: { ".bashrc": "PS1='far$ '" },
    moments: [
      [run("mosh --local --bind-server=127.0.0.1 127.0.0.1 bash"), input("far$")],
      [send("sleep 2; expr 111 \\* 7"), input("777")],
      [send("printf '%s? [y/N] ' Proceed; read answer; expr 111 \\* 9"), input("Proceed? [y/N]")],
      [send("yes"), input("999")],
      [send("printf '%s: ' Password; read -s word; echo; expr 111 \\* 8"), secret("Password:")],
      [send("open-sesame"), input("888")],
      [send("exit"), done(0, "mosh is exiting")],
    ],
  },
];
