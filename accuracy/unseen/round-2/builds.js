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
    name: "mocha",
    files: {
      "test/slow.js": `
        const fs = require("node:fs");
        it("counts the stock", async () => {
          await new Promise((resolve) => setTimeout(resolve, 3000));
          fs.appendFileSync("runs", "x");
          console.log("finished run " + fs.statSync("runs").size);
        }).timeout(30000);`,
    },
    moments: [
      [run("mocha", PATIENTLY), done(0, "finished run 1", "1 passing")],
      [run("mocha --watch", { until: "waiting for changes" }), matched("finished run 2")],
      [wait(BRIEFLY), running()],
      [send("rs", BRIEFLY), running()],
      [wait({ until: "waiting for changes" }), matched("finished run 3")],
      [press("Ctrl+C"), done(130)],
    ],
  },
  {
    name: "watchexec",
    files: { "src/stock": "6", "build.sh": "sleep 3; echo total $(($(cat src/stock) * 7))" },
    moments: [
      [run("watchexec --watch src sh build.sh", BRIEFLY), running()],
      [wait({ until: "Command was successful" }), matched("total 42")],
      [wait({ timeout_ms: 3000 }), running()],
      [press("Ctrl+C"), done(0)],
      [
        run("(sleep 2; echo 7 >src/stock) & watchexec --postpone --watch src sh build.sh", { until: "total \\d+" }),
        matched("total 49"),
      ],
      [press("Ctrl+C"), done(0)],
    ],
  },
  {
    name: "mkdocs",
    files: { "mkdocs.yml": "site_name: Shop", "docs/index.md": "# Apples" },
    moments: [
      [run("mkdocs build", PATIENTLY), done(0, "Documentation built")],
      [run("mkdocs serve --dev-addr 127.0.0.1:$PORT", PATIENTLY), listening("Serving on")],
      [wait(BRIEFLY), running()],
      [press("Ctrl+C"), done(0, "Shutting down")],
    ],
  },
];

export const BUILDS = [
  {
    name: "ninja",
    files: {
      "build.ninja": `
        rule compile
          command = sleep 2; touch $out
          description = Compiling $out
        rule release
          command = printf 'Release notes: '; read notes; sleep 1; test -n "$$notes"
          description = Releasing
          pool = console
        build apples.o: compile
        build pears.o: compile
        build release: release apples.o pears.o
        default apples.o pears.o`,
    },
    moments: [
      [run("ninja -j1", BRIEFLY), running()],
      [wait(), done(0, "[2/2]")],
      [run("rm pears.o; ninja release"), input("Release notes:")],
      [send(""), done(1, "build stopped")],
      [run("ninja"), done(0, "no work to do")],
    ],
  },
  {
    name: "mvn",
    files: {
      "pom.xml": `
        <project>
          <modelVersion>4.0.0</modelVersion>
          <groupId>shop</groupId><artifactId>shop</artifactId><version>1</version><packaging>pom</packaging>
          <build><plugins><plugin>
            <artifactId>maven-antrun-plugin</artifactId><version>3.1.0</version>
            <executions>
              <execution>
                <id>stock</id><phase>validate</phase><goals><goal>run</goal></goals>
                <configuration><target><sleep seconds="2"/></target></configuration>
              </execution>
              <execution>
                <id>release</id><phase>package</phase><goals><goal>run</goal></goals>
                <configuration><target><input message="Release version?"/><sleep seconds="1"/></target></configuration>
              </execution>
            </executions>
          </plugin></plugins></build>
        </project>`,
      ".mvn/maven.config": "--offline -Dmaven.repo.local=/usr/share/maven-repo",
    },
    moments: [
      [run("mvn validate", BRIEFLY), running()],
      [wait(PATIENTLY), done(0, "BUILD SUCCESS")],
      [run("mvn package", PATIENTLY), input("Release version?")],
      [send("1.2"), done(0, "BUILD SUCCESS")],
      [run("mvn publish", PATIENTLY), done(1, "Unknown lifecycle phase")],
    ],
  },
];

export const RELAYS = [
  {
    name: "zellij",
    env: { SHELL: "/bin/bash" },
    files: {
      ".config/zellij/config.kdl": "show_startup_tips false\nshow_release_notes false",
      ".bashrc": "PS1='pane$ '",
    },
    moments: [
      [run("zellij", PATIENTLY), input("pane$")],
      [send("sleep 2; expr 111 \\* 7"), input("777")],
      [send("printf '%s? [y/N] ' Proceed; read answer; expr 111 \\* 9"), input("Proceed? [y/N]")],
      [send("yes"), input("999")],
      [send("printf '%s: ' Password; read -s word; echo; expr 111 \\* 8"), secret("Password:")],
      [send("open-sesame"), input("888")],
      [send("exit"), done(0, "Bye from Zellij")],
    ],
  },
];
