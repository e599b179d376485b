// Programs that take over the screen.
import { done, input, PATIENTLY, press, run, send, type } from "../../moments.js";

export const PAGERS = [
  {
    name: "batcat",
    env: { BAT_PAGER: "less" },
    moments: [
      [run("(sleep 2; seq 1001 1200) | batcat"), input("STDIN", "1020")],
      [press("Space"), input("1040")],
      [send("/115[0]"), input("1170")],
      [press("G"), input("1200", "(END)")],
      [press("q"), done(0)],
    ],
  },
  {
    name: "btop",
    moments: [
      [run("btop"), input("Total:", "Pid:")],
      [press("h"), input("Toggles main menu")],
      [press("Escape"), input("Total:", "Pid:")],
      [press("o"), input("Color theme")],
      [press("Escape"), input("Total:", "Pid:")],
      [press("q"), done(0)],
    ],
  },
];

export const EDITORS = [
  {
    name: "hx",
    files: { "note.txt": "apples\npears" },
    moments: [
      [run("hx note.txt", PATIENTLY), input("pears", "NOR")],
      [type("oplums"), input("plums", "INS")],
      [press("Escape"), input("plums", "NOR")],
      [send(":insert-output sleep 2; expr 700 + 77"), input("777")],
      [send(":quit"), input("unsaved buffer")],
      [send(":write-quit"), done(0)],
    ],
  },
];

export const PICKERS = [
  {
    name: "broot",
    files: { "fruit/apples.txt": "russet", "fruit/pears.txt": "comice" },
    moments: [
      [run("broot fruit"), input("Can I install it now?")],
      [send("n"), input("apples.txt", "pears.txt")],
      [type("pea"), input("pears.txt", "to clear the filter")],
      [press("Ctrl+Right"), input("comice")],
      [press("Ctrl+Q"), done(0)],
    ],
  },
];
