// Programs that take over the screen.
import { done, input, press, run, selected, send, type } from "../../moments.js";
import { REPOSITORY } from "../../programs/repository.js";

const NOTE = { "note.txt": "apples\npears" };

export const PAGERS = [
  {
    name: "tig",
    files: { "check.sh": "sleep 2; expr 111 \\* 7" },
    prepare: REPOSITORY,
    moments: [
      [run("cd project; tig"), input("Add apples", "Add pears")],
      [press("s"), input("Changes not staged for commit", "pears.txt")],
      [send(":exec !sh ../check.sh"), input("777", "Press Enter")],
      [press("Enter"), input("Changes not staged for commit")],
      [press("Q"), done(0)],
    ],
  },
  {
    name: "nmon",
    check: "command -v nmon",
    moments: [
      [run("nmon"), input("Use these keys")],
      [press("c"), input("CPU Utilisation")],
      [press("m"), input("Memory and Swap")],
      [press("q"), done(0)],
      [run("nmon -F report.nmon -s 1 -c 2; sleep 2; head -1 report.nmon"), done(0, "progname")],
    ],
  },
];

export const EDITORS = [
  {
    name: "micro",
    files: NOTE,
    moments: [
      [run("micro note.txt"), input("pears", "note.txt")],
      [type("plums "), input("plums apples")],
      [press("Ctrl+B"), input(/^\$/m)],
      [send("sh -c 'sleep 2; expr 111 \\* 7'"), input("777", "Press enter")],
      [press("Enter"), input("plums apples")],
      [press("Ctrl+Q"), input("Save changes to note.txt")],
      [press("y"), done(0)],
    ],
  },
  {
    name: "zile",
    files: NOTE,
    moments: [
      [run("zile note.txt"), input("pears")],
      [type("plums "), input("plums apples")],
      [press("Alt+!"), input("Shell command:")],
      [send("sleep 2; expr 111 \\* 7"), input("777")],
      [press("Ctrl+X Ctrl+C"), input("Save file")],
      [press("y"), done(0)],
    ],
  },
];

export const PICKERS = [
  {
    name: "peco",
    moments: [
      [run("(sleep 2; printf '%s\\n' apples pears plums | tr a-z A-Z) | peco"), input("QUERY>", "PLUMS")],
      [press("Down"), input("PEARS"), selected("PEARS")],
      [press("Enter"), done(0, "PEARS")],
      [run("seq 50000 | peco"), input("QUERY>", "[50000 ")],
      [type("49999"), input("[1 (1/1)]")],
      [press("Enter"), done(0, "49999")],
    ],
  },
  {
    name: "ranger",
    files: { "shop/apples.txt": "russet", "shop/pears.txt": "comice" },
    moments: [
      [run("ranger shop"), input("apples.txt", "pears.txt")],
      [press("j"), input("2/2"), selected("pears.txt")],
      [press("s"), input(":shell")],
      [send("-w sleep 2; expr 111 \\* 7"), input("777", "Press ENTER")],
      [press("Enter"), input("apples.txt")],
      [press(":"), input(/^:/m)],
      [send("quit!"), done(0)],
    ],
  },
];
