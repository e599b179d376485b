// Programs with a prompt of their own.
import {
  BRIEFLY,
  done,
  input,
  NO_MENU,
  PATIENTLY,
  press,
  prints,
  run,
  running,
  secret,
  send,
  wait,
} from "../../moments.js";

export const REPLS = [
  {
    name: "ptpython",
    check: "ptpython --help",
    moments: [
      [run("ptpython"), input(">>>", "[F2] Menu")],
      [send("import time; time.sleep(2); print(111 * 7)"), input("777", ">>>")],
      [send("time.sleep(60)", BRIEFLY), running()],
      [press("Ctrl+C"), input("KeyboardInterrupt", ">>>")],
      [press("Ctrl+D"), input("really want to exit")],
      [press("y"), done(0)],
    ],
  },
  {
    name: "swipl",
    moments: [
      [run("swipl"), input("Welcome to SWI-Prolog", "?-")],
      [send("sleep(2), X is 6 * 7."), input("X = 42", "?-"), NO_MENU],
      [send("member(Fruit, [apples, pears])."), input("Fruit = apples")],
      [press(";"), input("Fruit = pears", "?-")],
      [send("repeat, fail.", BRIEFLY), running()],
      [press("Ctrl+C"), input("Action (h for help) ?")],
      [press("e"), done(4)],
    ],
  },
  {
    name: "scala",
    check: "scala -version 2>&1",
    moments: [
      [run("scala -toolcp /usr/share/java/jansi1.jar -Duser.home=$HOME", PATIENTLY), input("scala>")],
      [send("{ Thread.sleep(2000); 6 * 7 }", PATIENTLY), input("Int = 42", "scala>")],
      [send("def double(n: Int) = {"), input("|")],
      [send("n * 2 }", PATIENTLY), input("double: (n: Int)Int", "scala>")],
      [send('double("many")'), input("type mismatch", "scala>"), NO_MENU],
      [send(":quit"), done(0)],
    ],
  },
];

export const DEBUGGERS = [
  {
    name: "jdb",
    check: "jdb -version",
    files: {
      "Count.java": `
        public class Count {
          static int total(int count) { return count * 7; }
          public static void main(String[] arguments) throws Exception {
            Thread.sleep(2000);
            System.out.println("total " + total(6));
          }
        }`,
    },
    prepare: "javac -g Count.java",
    moments: [
      [run("jdb Count", PATIENTLY), input("Initializing jdb", /^> ?$/m)],
      [send("stop in Count.total"), input("Deferring breakpoint")],
      [send("run", PATIENTLY), input("Breakpoint hit", "main[1]"), prints(/^> ?$/)],
      [send("print count * 7"), input("= 42", "main[1]"), NO_MENU],
      [send("where"), input("Count.main", "main[1]")],
      [send("cont"), done(0, "The application exited")],
    ],
  },
];

export const DATABASES = [
  {
    name: "pgcli",
    files: { ".config/pgcli/config": "[main]\nkeyring = False" },
    prepare: `
      echo open-sesame >password
      unprivileged initdb --no-sync --auth=scram-sha-256 --pwfile=password tester/data
      unprivileged postgres -D tester/data -k "$TMPDIR" -c listen_addresses=127.0.0.1 -p $PORT 2>log &
      until grep -q 'ready to accept' log; do kill -0 $!; sleep 0.1; done`,
    moments: [
      [run("pgcli -h 127.0.0.1 -p $PORT -U tester postgres", PATIENTLY), secret("Password for tester:")],
      [send("open-sesame"), input("postgres>")],
      [send("select 111 * 7, pg_sleep(2);"), input("777", "SELECT 1")],
      [send("drop table if exists fruit;"), input("Do you want to proceed?")],
      [send("y"), input("DROP TABLE")],
      [press("Ctrl+D"), done(0, "Goodbye")],
    ],
  },
  {
    name: "sqlline",
    check: "command -v sqlline && java -version",
    env: { JAVA_CLASSPATH: "/usr/share/java/h2.jar" },
    files: { "pause.sql": "create alias pause for 'java.lang.Thread.sleep(long)';" },
    moments: [
      [run("JAVA_ARGS=-Duser.home=$HOME sqlline", PATIENTLY), input("sqlline>")],
      [send("!connect jdbc:h2:mem:shop"), input("Enter username for")],
      [send("ada"), secret("Enter password for")],
      [send("open-sesame"), input("0: jdbc:h2:mem:shop>")],
      [send("!run pause.sql"), input("No rows affected")],
      [send("select 111 * 7, pause(3000);", BRIEFLY), running()],
      [wait(), input("777", "1 row selected")],
      [send("!quit"), done(0)],
    ],
  },
];
