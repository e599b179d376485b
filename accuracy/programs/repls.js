// Programs with a prompt of their own. Each is made to print a label and pause, and only its result holds "42".
import { BRIEFLY, done, input, NO_MENU, PATIENTLY, press, run, running, secret, send, wait } from "../moments.js";

const python = (name, executable) => ({
  name,
  check: `${executable} --version`,
  moments: [
    [run(executable), input(">>>")],
    [send('import time; print("Result: ", end="", flush=True); time.sleep(1); print(6 * 7)'), input("42", ">>>")],
    [send('name = input("Who".upper() + "? ")'), input("WHO?")],
    [send("Ada"), input(">>>")],
    [send("import getpass; word = getpass.getpass()"), secret("Password:")],
    [send("open-sesame"), input(">>>")],
    [send("time.sleep(60)", BRIEFLY), running()],
    [press("Ctrl+C"), input("KeyboardInterrupt", ">>>"), NO_MENU],
    [send("exit(3)"), done(3)],
  ],
});

export const REPLS = [
  python("python", "/usr/bin/python3"),
  python("python3.13", "python3.13"),
  {
    name: "ipython",
    check: "ipython3 --version",
    moments: [
      [run("ipython3"), input("In [1]:")],
      [send("import time; print('Result: ', end='', flush=True); time.sleep(1); 6 * 7"), input("42", "In [2]:")],
      [send("1 / 0"), input("ZeroDivisionError", "In [3]:"), NO_MENU],
      [press("Ctrl+D"), input("really want to exit")],
      [send("y"), done(0)],
    ],
  },
  {
    name: "node",
    moments: [
      [run("node"), input(/^> ?$/m)],
      [send("[6 * 7, 'apples'.toUpperCase()]"), input("42", "APPLES"), NO_MENU],
      [send("for (const end = Date.now() + 1000; Date.now() < end; ); 6 * 8"), input("48")],
      [send("await new Promise((resolve) => setTimeout(resolve, 1000, 6 * 9))"), input("54")],
      [send(".exit"), done(0)],
    ],
  },
  {
    name: "irb",
    moments: [
      [run("irb"), input(/irb\(main\):001/)],
      [send('print "Result: "; sleep 1; 6 * 7'), input("42", /irb\(main\):002/)],
      [send("def double(n)"), input(/irb\(main\):003/)],
      [send("n * 2 end"), input("=> :double")],
      [send("exit"), done(0)],
    ],
  },
  {
    name: "lua",
    check: "lua5.4 -v",
    moments: [
      [run("lua5.4"), input(/^> ?$/m)],
      [send('io.write("Result: "):flush(); os.execute("sleep 1"); print(6 * 7)'), input("42")],
      [send("for i = 1, 2 do"), input(">>")],
      [send("print(i * 111) end"), input("222")],
      [press("Ctrl+D"), done(0)],
    ],
  },
  {
    name: "jshell",
    moments: [
      [run("jshell -J-Duser.home=$HOME --execution local", PATIENTLY), input("jshell>")],
      [send('System.out.print("Result: "); Thread.sleep(1000); 6 * 7', PATIENTLY), input("42", "jshell>")],
      [send("/exit"), done(0, "Goodbye")],
    ],
  },
  {
    name: "bc",
    moments: [
      [run("bc -l"), input("warranty")],
      [send("6 * 7"), input("42")],
      [send('print "Result: "; while (1) {}', BRIEFLY), running()],
      [press("Ctrl+C"), input("interrupt")],
      [send("quit"), done(0)],
    ],
  },
];

export const DEBUGGERS = [
  {
    name: "gdb",
    files: {
      "ask.c": String.raw`
        #include <stdio.h>
        #include <unistd.h>
        void finish(int count) { printf("%d\n", count); }
        int main(void) {
          int count;
          printf("Loading: "); fflush(stdout); sleep(1);
          printf("\nHow many? "); fflush(stdout); scanf("%d", &count);
          finish(count * 7);
        }`,
    },
    prepare: "gcc -g -o ask ask.c",
    moments: [
      [run("gdb -q ./ask"), input("(gdb)")],
      [send("break finish"), input("Breakpoint 1", "(gdb)")],
      [send("run"), input("How many?")],
      [send("6"), input("count=42", "(gdb)"), NO_MENU],
      [send("quit"), input("Quit anyway?")],
      [send("y"), done(0)],
    ],
  },
  {
    name: "pdb",
    check: "/usr/bin/python3 -c 'import pdb'",
    files: {
      "slow.py": `
        import time
        print("Loading: ", end="", flush=True); time.sleep(1)
        answer = 6 * 7
        print("finished")`,
    },
    moments: [
      [run("/usr/bin/python3 -m pdb slow.py"), input("(Pdb)")],
      [send("until 4"), input('-> print("finished")', "(Pdb)")],
      [send("p answer"), input("42", "(Pdb)")],
      [send("quit"), done(0)],
    ],
  },
  {
    name: "perl-debugger",
    check: "perl --version",
    files: { "slow.pl": '$| = 1;\nprint "Loading: "; sleep 1;\n$answer = 6 * 7;\nprint "finished";' },
    moments: [
      [run("perl -d slow.pl"), input("DB<1>")],
      [send("c 4"), input('print "finished"', "DB<2>")],
      [send("p $answer"), input("42", "DB<3>")],
      [send("q"), done(0)],
    ],
  },
];

export const DATABASES = [
  {
    name: "sqlite3",
    moments: [
      [run("sqlite3"), input("sqlite>")],
      [send("select 6 * 7"), input("...>")],
      [send(";"), input("42", "sqlite>")],
      [
        send("with recursive n(i) as (select 1 union all select i + 1 from n) select max(i) from n;", BRIEFLY),
        running(),
      ],
      [press("Ctrl+C"), input("interrupted", "sqlite>")],
      [send(".exit 3"), done(3)],
    ],
  },
  {
    name: "psql",
    prepare: `
      echo open-sesame >password
      unprivileged initdb --no-sync --auth=scram-sha-256 --pwfile=password tester/data
      unprivileged postgres -D tester/data -k "$TMPDIR" -c listen_addresses= 2>log &
      until grep -q 'ready to accept' log; do kill -0 $!; sleep 0.1; done`,
    moments: [
      [run("psql --host=$TMPDIR postgres tester"), secret("Password for user tester:")],
      [send("open-sesame"), input("postgres=#")],
      [send("select 6 * 7, pg_sleep(1);"), input("42", "postgres=#")],
      [send(String.raw`select 6 * 8 \watch 0.3`, BRIEFLY), running()],
      [press("Ctrl+C"), input("postgres=#")],
      [send(String.raw`\q`), done(0)],
    ],
  },
  {
    name: "redis-cli",
    prepare: `
      redis-server --port 0 --unixsocket redis.sock --save '' --requirepass open-sesame >log &
      until [ -S redis.sock ]; do kill -0 $!; sleep 0.1; done`,
    moments: [
      [run("redis-cli -s redis.sock --askpass"), secret("Please input password:")],
      [send("open-sesame"), input("redis.sock>")],
      [send("incrby answer 42"), input("(integer) 42", "redis.sock>")],
      [send("blpop nothing 3", BRIEFLY), running()],
      [wait(), input("(nil)", "redis.sock>")],
      [send("quit"), done(0)],
    ],
  },
];
