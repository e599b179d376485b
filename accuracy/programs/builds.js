// Programs that mostly work by themselves, though many of them read keys all the while.
import { BRIEFLY, done, input, listening, matched, PATIENTLY, press, run, running, send, wait } from "../moments.js";

/** Takes three seconds and then says which run it was, so that an earlier run's screen cannot pass for this one's. */
const slowTest = (imports) => `
  ${imports}
  test("slow", async () => {
    await new Promise((resolve) => setTimeout(resolve, 3000));
    fs.appendFileSync("runs", "x");
    console.log("finished run " + fs.statSync("runs").size);
  }, 30000);`;

export const WATCHERS = [
  {
    name: "vitest",
    files: {
      "package.json": "{}",
      "slow.test.js": slowTest('import fs from "node:fs"; import { test } from "vitest";'),
    },
    moments: [
      [run("vitest --watch", { until: "Waiting for file changes", ...PATIENTLY }), matched("finished run 1")],
      [press("a", { until: "Waiting for file changes" }), matched("finished run 2")],
      [press("a", { timeout_ms: 2000 }), running()],
      [wait({ until: "Waiting for file changes" }), matched("finished run 3")],
      [press("t"), input("Input test name pattern")],
      [send("slow", { until: "Waiting for file changes" }), matched("finished run 4")],
      [press("q"), done(0)],
    ],
  },
  {
    name: "jest",
    files: {
      "package.json": JSON.stringify({ jest: { watchman: false } }),
      "slow.test.js": slowTest('const fs = require("node:fs");'),
    },
    prepare: "git init --quiet",
    moments: [
      [run("jest --watch", { until: "Ran all test suites", ...PATIENTLY }), matched("finished run 1")],
      [wait(), input()],
      [press("Enter", { until: "Ran all test suites" }), matched("finished run 2")],
      [wait(), input()],
      [press("Enter", { timeout_ms: 2000 }), running()],
      [wait(), input("finished run 3", "Watch Usage")],
      [press("t"), input("pattern ›")],
      [press("Ctrl+C"), done(0)],
    ],
  },
  {
    name: "tsc",
    files: { "tsconfig.json": "{}", "main.ts": "export const count: number = 'many';" },
    moments: [
      [run("tsc --watch --noEmit", { until: "Watching for file changes" }), matched("Found 1 error")],
      [wait(BRIEFLY), running()],
      [press("Ctrl+C"), done(130)],
    ],
  },
  {
    name: "nodemon",
    files: { "main.js": 'process.stdout.write("Starting: "); setTimeout(() => console.log(6 * 7), 1000);' },
    env: { NO_UPDATE_NOTIFIER: "1" },
    moments: [
      [run("nodemon main.js", { until: "waiting for changes" }), matched("42")],
      [wait(BRIEFLY), running()],
      [send("rs", { until: "waiting for changes" }), matched("42")],
      [press("Ctrl+C"), done(130)],
    ],
  },
  {
    name: "vite",
    files: { "package.json": "{}", "index.html": "apples" },
    moments: [
      [run("vite --host 127.0.0.1 --port $PORT", { until: "to show help" }), matched("http://127.0.0.1")],
      [wait(), listening()],
      [send("h", { until: "to quit" }), matched("Shortcuts")],
      [send("q"), done(0)],
      [run("vite --host 127.0.0.1 --port $PORT"), listening("to show help")],
      [press("Ctrl+C"), done(130)],
    ],
  },
];

export const BUILDS = [
  {
    name: "make",
    files: {
      Makefile: [
        "all: one two",
        "one two: ; @printf 'Compiling $@: '; sleep 1; echo ok",
        "install: all ; @printf 'Install to /opt? [y/N] '; read answer </dev/tty; touch answered; test $$answer = y",
        // The question then comes from one process among more than a hundred.
        "crowd: $(addprefix job,$(shell seq 70)) install",
        "job%: ; @while [ ! -e answered ]; do sleep 2; done",
      ].join("\n"),
    },
    moments: [
      [run("make -j2"), done(0, "ok")],
      [run("make -j2 install"), input("Install to /opt?")],
      [send("n"), done(2, "Error 1")],
      [run("rm answered; make -j crowd"), input("Install to /opt?")],
      [send("y"), done(0)],
    ],
  },
  {
    // Gradle's client always reads the terminal, to pass it on to the daemon that does the work.
    name: "gradle",
    check: "command -v gradle && java -version",
    env: { GRADLE_USER_HOME: "gradle-home" },
    files: {
      "build.gradle": `
        task slow { doLast { Thread.sleep(2000) } }
        task ask { doLast { println "Release version?"; println "Releasing " + System.in.newReader().readLine() } }`,
    },
    moments: [
      [run("gradle --offline slow", PATIENTLY), done(0, "BUILD SUCCESSFUL")],
      [run("gradle --offline slow", PATIENTLY), done(0, "BUILD SUCCESSFUL")],
      [run("gradle --offline ask"), input("Release version?")],
      [send("1.2"), done(0, "Releasing 1.2")],
    ],
  },
];
