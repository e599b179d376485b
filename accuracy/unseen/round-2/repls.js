// Programs with a prompt of their own.
import { BRIEFLY, done, input, NO_MENU, PATIENTLY, press, run, running, secret, send, wait } from "../../moments.js";

export const REPLS = [
  {
    name: "ts-node",
    files: { "tsconfig.json": JSON.stringify({ compilerOptions: { module: "commonjs", target: "es2022" } }) },
    moments: [
      [run("ts-node --transpile-only", PATIENTLY), input(/^> ?$/m)],
      [send("const count: number = JSON.parse('many')", PATIENTLY), input("not valid JSON"), NO_MENU],
      [send("function double(n: number) {"), input(/^\| ?$/m)],
      [send("return n * 2 }"), input(/^> ?$/m)],
      [send("await new Promise((resolve) => setTimeout(resolve, 2000, double(21)))"), input("42")],
      [send(".exit"), done(0)],
    ],
  },
  {
    name: "ocaml",
    moments: [
      [run("ocaml unix.cma"), input("OCaml version", /^# ?$/m)],
      [send('print_string "Result: "; flush stdout; Unix.sleep 2; 6 * 7;;'), input("int = 42")],
      [send('print_string (String.uppercase_ascii "who? "); read_line ();;'), input("WHO?")],
      [send("Ada"), input('string = "Ada"')],
      [send("while true do ignore (ref 0) done;;", BRIEFLY), running()],
      [press("Ctrl+C"), input("Interrupted."), NO_MENU],
      [send("exit 3;;"), done(3)],
    ],
  },
  {
    name: "sbcl",
    moments: [
      [run("sbcl"), input("This is SBCL", /^\* ?$/m)],
      [send("(progn (sleep 2) (* 6 7))"), input("42")],
      [send("(/ 1 0)"), input("DIVISION-BY-ZERO", "0]")],
      [send("abort"), input(/^\* ?$/m)],
      [send('(y-or-n-p "~:@(publish~)?")'), input("PUBLISH? (y or n)")],
      [send("n"), input("NIL")],
      [send("(exit :code 3)"), done(3)],
    ],
  },
];

export const DEBUGGERS = [
  {
    name: "lldb",
    files: {
      "count.c": String.raw`
        #include <stdio.h>
        #include <unistd.h>
        int total(int count) {
          return count * 7;
        }
        int main(void) {
          sleep(2);
          printf("total %d\n", total(6));
        }`,
    },
    prepare: "gcc -g -o count count.c",
    moments: [
      [
        run("lldb -O 'settings set target.disable-aslr false' ./count", PATIENTLY),
        input("Current executable set", "(lldb)"),
      ],
      [send("breakpoint set --name total"), input("Breakpoint 1", "(lldb)")],
      [send("run"), input("stop reason = breakpoint", "(lldb)")],
      [send("print count * 7"), input("= 42", "(lldb)"), NO_MENU],
      [send("quit"), input("Do you really want to proceed")],
      [send("y"), done(0)],
    ],
  },
];

export const DATABASES = [
  {
    name: "mariadb",
    files: { "users.sql": "create user ada@localhost identified by 'open-sesame';" },
    prepare: `
      mkdir data
      mariadb-install-db --no-defaults --datadir="$HOME/data" --innodb-log-file-size=4M --skip-test-db >log
      mariadbd --no-defaults --datadir="$HOME/data" --innodb-log-file-size=4M --skip-networking \\
        --socket="$TMPDIR/db.sock" --init-file="$HOME/users.sql" --user="$(id -un)" 2>log &
      until grep -q 'ready for connections' log; do kill -0 $!; sleep 0.1; done`,
    moments: [
      [run("mariadb --no-defaults --socket=$TMPDIR/db.sock -u ada -p"), secret("Enter password:")],
      [send("open-sesame"), input("MariaDB [(none)]>")],
      [send("select 6 * 7, sleep(2)"), input("->")],
      [send(";"), input("42", "1 row in set")],
      [send("select 6 * 8, sleep(3);", BRIEFLY), running()],
      [wait(), input("48", "MariaDB [(none)]>")],
      [send("exit"), done(0, "Bye")],
    ],
  },
  {
    name: "litecli",
    prepare: `sqlite3 shop.db "create table fruit (name); insert into fruit values ('apples'), ('pears')"`,
    moments: [
      [run("litecli shop.db"), input("shop.db>")],
      [send("select * from fruit;"), input("pears", "2 rows in set")],
      [send("system sleep 2"), input(/Time: [2-9]\./)],
      [send("drop table fruit;"), input("Do you want to proceed?")],
      [send("y"), input("Query OK")],
      [press("Ctrl+D"), done(0, "Goodbye")],
    ],
  },
];
