// Programs with a prompt of their own. Results are computed, so that no echo holds them.
import { BRIEFLY, done, input, PATIENTLY, press, run, running, secret, send, wait } from "../../moments.js";
import { CACHE } from "../../set-up.js";

export const REPLS = [
  {
    name: "guile",
    moments: [
      [run("guile"), input("scheme@(guile-user)>")],
      [send('(begin (display "Result: ") (force-output) (sleep 2) (* 111 7))'), input("= 777", "(guile-user)>")],
      [send("(car 5)"), input("Entering a new prompt", "[1]>")],
      [send(",q"), input("scheme@(guile-user)>")],
      [send('(string-length (getpass (string-append "Pass" "word: ")))'), secret("Password:")],
      [send("open-sesame"), input("= 11", "(guile-user)>")],
      [send("(exit 3)"), done(3)],
    ],
  },
  {
    name: "erl",
    check: "erl -noshell -s init stop",
    moments: [
      [run("erl", PATIENTLY), input("Eshell", "1>")],
      [send("timer:sleep(2000), 111 * 7."), input("777", "2>")],
      [send('io:get_line(string:uppercase("name? ")).'), input("NAME?")],
      [send("Ada"), input('"Ada\\n"', "3>")],
      [send("timer:sleep(60000).", BRIEFLY), running()],
      [press("Ctrl+C"), input("BREAK:", "(a)bort")],
      [send("a"), done(0)],
    ],
  },
  {
    name: "deno",
    env: { DENO_NO_UPDATE_CHECK: "1" },
    files: {
      "note.txt": "apples",
      "main.js": `
        console.log("Loading");
        await new Promise((resolve) => setTimeout(resolve, 2000));
        console.log(Deno.readTextFileSync("note.txt").trim().toUpperCase(), confirm("Publish?"));`,
    },
    moments: [
      [run("deno", PATIENTLY), input("exit using", /^> ?$/m)],
      [send("await new Promise((resolve) => setTimeout(resolve, 2000, 111 * 7))"), input("777")],
      [press("Ctrl+D"), done(0)],
      [run("deno run main.js"), input("requests read access", "Allow?")],
      [send("y"), input("Publish? [y/N]")],
      [send("n"), done(0, "APPLES false")],
    ],
  },
  {
    name: "groovysh",
    check: "command -v groovysh && java -version",
    // The launcher finds Groovy by its prefix, and Java takes the home from the account and not from $HOME.
    env: { CONDA_PREFIX: `${CACHE}/round-1-conda`, JAVA_OPTS: "-Duser.home=." },
    moments: [
      [run("groovysh", PATIENTLY), input("groovy>")],
      [send("Thread.sleep(2000); 111 * 7", PATIENTLY), input("777", "groovy>")],
      [send("def twice(n) {"), input("add: }>")],
      [send("n * 2 }"), input("groovy>")],
      [send("Thread.sleep(3000); twice(444)", BRIEFLY), running()],
      [wait(), input("888", "groovy>")],
      [send("/exit"), done(0)],
    ],
  },
];

export const DEBUGGERS = [
  {
    name: "dlv",
    check: "dlv version",
    env: { CGO_ENABLED: "0", XDG_CONFIG_HOME: "config" },
    files: {
      "go.mod": "module sample\ngo 1.19",
      "main.go": `
        package main
        import "time"
        func report(total int) { println("total", total) }
        func main() {
          time.Sleep(2 * time.Second)
          report(111 * 7)
          time.Sleep(time.Minute)
        }`,
    },
    prepare: "go build -gcflags='-N -l' -o sample",
    moments: [
      [run("dlv exec ./sample", PATIENTLY), input("Type 'help'", "(dlv)")],
      [send("break main.report"), input("Breakpoint 1 set", "(dlv)")],
      [send("continue"), input("hits goroutine", "(dlv)")],
      [send("print total"), input("777", "(dlv)")],
      [send("continue", BRIEFLY), running()],
      [press("Ctrl+C"), input("stopping process", "=>", "(dlv)")],
      [send("exit"), done(0)],
    ],
  },
  {
    name: "byebug",
    files: {
      "main.rb": `
        print "Loading: "
        sleep 2
        total = 111 * 7
        puts total`,
    },
    moments: [
      [run("byebug main.rb"), input("=> 1:", "(byebug)")],
      [send("break 4"), input("breakpoint 1", "(byebug)")],
      [send("continue"), input("Stopped by breakpoint 1", "(byebug)")],
      [send("total"), input("777", "(byebug)")],
      [send("quit"), input("Really quit?")],
      [send("y"), done(1)],
    ],
  },
];

const SLOW_SCRIPT = { "slow.sh": "sleep 2; expr 800 + 88" };

export const DATABASES = [
  {
    name: "duckdb",
    files: SLOW_SCRIPT,
    moments: [
      [run("duckdb"), input('Enter ".help"', /D ?$/m)],
      [send("select 111 * 7 as total;"), input("777")],
      [send(".shell sh slow.sh"), input("888")],
      [send("select sum(hash(range)) from range(1000000000000);", BRIEFLY), running()],
      [press("Ctrl+C"), input(/D ?$/m)],
      [send(".quit"), done(1)],
    ],
  },
  {
    name: "gdbmtool",
    files: SLOW_SCRIPT,
    moments: [
      [run("gdbmtool fruit.db"), input("gdbmtool>")],
      [send("store apples russet"), input("gdbmtool>")],
      [send("fetch"), input("KEY?")],
      [send("apples"), input("russet", "gdbmtool>")],
      [send('shell sh "slow.sh"'), input("888", "gdbmtool>")],
      [send("quit"), done(0)],
    ],
  },
];
