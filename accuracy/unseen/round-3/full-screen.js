// Programs that take over the screen.
import { done, input, PATIENTLY, press, run, selected, send, type } from "../../moments.js";

const NOTE = { "note.txt": "apples\npears" };
const SHOP = { "shop/apples.txt": "russet ".repeat(1000), "shop/pears.txt": "comice" };

export const PAGERS = [
  {
    name: "w3m",
    check: "w3m -version",
    files: { "index.html": '<a href="pears.html">Pears</a><p>Fresh every day', "pears.html": "<p>Comice and Bosc" },
    moments: [
      [run("w3m index.html"), input("Fresh every day")],
      [press("Enter"), input("Comice and Bosc")],
      [press("!"), input("(exec shell)!")],
      [send("sleep 2; expr 111 \\* 7"), input("777", "Hit any key")],
      [press("Space"), input("Comice and Bosc")],
      [press("q"), input("Do you want to exit w3m?")],
      [press("y"), done(0)],
    ],
  },
  {
    name: "lnav",
    check: "lnav -V",
    prepare: `
      for n in $(seq 100 199); do echo "Jan  1 10:00:00 shop till[7]: sold order $n"; done >shop.log`,
    moments: [
      [run("lnav shop.log"), input("sold order 199")],
      [press("g"), input("sold order 100")],
      [send(";select count(*) * 777 from syslog_log"), input("77700")],
      [press("?"), input("A fancy log file viewer")],
      [send(":quit"), done(0)],
    ],
  },
];

export const EDITORS = [
  {
    name: "kak",
    check: "kak -version",
    files: NOTE,
    moments: [
      [run("kak note.txt"), input("pears", "note.txt")],
      [type("iplums "), input("plums apples", "insert")],
      [press("Escape"), input("plums apples")],
      [send("!sleep 2; expr 111 \\* 7"), input(/777\s*$/m)],
      [send(":quit"), input("modified buffer")],
      [send(":write-quit"), done(0)],
    ],
  },
  {
    name: "mcedit",
    files: NOTE,
    moments: [
      [run("mcedit note.txt"), input("pears", "Quit")],
      [type("plums "), input("plums apples")],
      [press("Alt+u"), input("Paste output of external command")],
      [send("sleep 2; expr 111 \\* 7777"), input("863247")],
      [press("F10"), input("was modified")],
      [press("y"), done(0)],
    ],
  },
];

export const PICKERS = [
  {
    name: "ncdu",
    files: SHOP,
    moments: [
      [run("ncdu shop"), input("apples.txt", "Total disk usage")],
      [press("Down"), input("pears.txt"), selected("pears.txt")],
      [press("d"), input("Are you sure you want to delete")],
      [press("Left Enter"), input("Items: 1")],
      [press("q"), done(0)],
      [run("ncdu -1 -o usage.json /usr/share", PATIENTLY), done(0)],
    ],
  },
  {
    name: "vifm",
    files: SHOP,
    moments: [
      [run("vifm shop"), input("apples.txt", "pears.txt")],
      [press("G"), input("pears.txt"), selected("pears.txt")],
      [send(":!!sleep 2; expr 111 \\* 7"), input("777", "Press return")],
      [press("Enter"), input("apples.txt")],
      [press("D D"), input("Are you sure")],
      [press("n"), input("pears.txt")],
      [send(":quit"), done(0)],
    ],
  },
];
