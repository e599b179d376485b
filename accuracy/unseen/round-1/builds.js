// Programs that mostly work by themselves.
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
    name: "entr",
    check: "command -v entr",
    files: { "check.sh": 'printf "Checking: "; sleep 2; echo >>runs; echo "finished run $(wc -l <runs)"' },
    moments: [
      [run("echo check.sh | entr sh check.sh", { until: "finished run \\d" }), matched("finished run 1")],
      [wait(BRIEFLY), running()],
      [press("Space", BRIEFLY), running()],
      [wait({ until: "finished run \\d" }), matched("finished run 2")],
      [press("q"), done(0)],
    ],
  },
  {
    name: "ava",
    files: {
      "package.json": JSON.stringify({ type: "module" }),
      "slow.test.js": `
        import fs from "node:fs";
        import test from "ava";
        test("slow", async (t) => {
          await new Promise((resolve) => setTimeout(resolve, 2000));
          fs.appendFileSync(process.env.TMPDIR + "/runs", "x");
          t.log("finished run " + fs.statSync(process.env.TMPDIR + "/runs").size);
          t.pass();
        });`,
    },
    moments: [
      [run("ava", PATIENTLY), done(0, "finished run 1", "1 test passed")],
      [run("ava --watch", { until: "test passed", ...PATIENTLY }), matched("finished run 2")],
      [send("r", BRIEFLY), running()],
      [wait({ until: "test passed" }), matched("finished run 3")],
      [press("Ctrl+C"), done(0)],
    ],
  },
];

export const SERVERS = [
  {
    name: "django-admin",
    env: { PYTHONPATH: ".", DJANGO_SETTINGS_MODULE: "shop.settings" },
    prepare: "env -u DJANGO_SETTINGS_MODULE django-admin startproject shop .",
    moments: [
      [run("django-admin migrate", PATIENTLY), done(0, "sessions.0001_initial... OK")],
      [run("django-admin createsuperuser --username ada"), input("Email address:")],
      [send("ada@example.com"), secret("Password:")],
      [send("open-sesame"), secret("Password (again):")],
      [send("open-sesame"), done(0, "Superuser created")],
      [run("django-admin runserver 127.0.0.1:$PORT"), listening("Starting development server")],
      [press("Ctrl+C"), done(0)],
    ],
  },
  {
    name: "hugo",
    check: "hugo version",
    files: { "site/config.toml": 'title = "Fruit"', "site/layouts/index.html": "apples" },
    moments: [
      [run("hugo --source site", PATIENTLY), done(0, "Total in")],
      [run("hugo server --source site --port $PORT"), listening("Web Server is available")],
      [wait({ new: true, ...BRIEFLY }), running()],
      [press("Ctrl+C"), done(0)],
      [
        run("(sleep 3; echo pears >site/layouts/index.html) & hugo server --source site --port $PORT", {
          until: "Change detected",
        }),
        matched("Change detected"),
      ],
      [press("Ctrl+C"), done(0)],
    ],
  },
];

export const BUILDS = [
  {
    name: "cargo",
    env: { CARGO_NET_OFFLINE: "true" },
    files: {
      "Cargo.toml": '[package]\nname = "sample"\nversion = "0.1.0"\nedition = "2021"',
      "build.rs": `
        fn main() {
          println!("cargo:rerun-if-changed=build.rs");
          std::thread::sleep(std::time::Duration::from_secs(2));
        }`,
      "src/main.rs": `
        use std::io::Write;
        fn main() {
          print!("Your name: ");
          std::io::stdout().flush().unwrap();
          let name = std::io::stdin().lines().next().unwrap().unwrap();
          println!("Hello, {}", name.to_uppercase());
        }
        #[test]
        fn slow() { std::thread::sleep(std::time::Duration::from_secs(2)); panic!("bruised"); }`,
    },
    moments: [
      [run("cargo build", BRIEFLY), running()],
      [wait(PATIENTLY), done(0, "Finished")],
      [run("cargo test -- --test-threads 1", PATIENTLY), done(101, "1 failed")],
      [run("cargo run", PATIENTLY), input("Your name:")],
      [send("Ada"), done(0, "Hello, ADA")],
    ],
  },
  {
    name: "cmake",
    files: {
      "CMakeLists.txt": `
        cmake_minimum_required(VERSION 3.20)
        project(sample C)
        message(STATUS "Looking for apples")
        execute_process(COMMAND sleep 2)
        add_executable(sample main.c)
        add_custom_command(TARGET sample POST_BUILD COMMAND sleep 3 COMMENT "Signing sample")
        add_custom_target(release COMMAND sh \${CMAKE_SOURCE_DIR}/release.sh USES_TERMINAL)
        enable_testing()
        add_test(NAME slow COMMAND sleep 2)`,
      "main.c": "int main(void) { return 0; }",
      "release.sh": `printf 'Tag to release: '; read tag; sleep 1; echo "Released v$tag"`,
    },
    moments: [
      [run("cmake -S . -B build", PATIENTLY), done(0, "Build files have been written")],
      [run("cmake --build build", BRIEFLY), running()],
      [wait(), done(0, "Built target sample")],
      [run("cmake --build build --target test"), done(0, "100% tests passed")],
      [run("cmake --build build --target release"), input("Tag to release:")],
      [send("1.2"), done(0, "Released v1.2")],
    ],
  },
];
