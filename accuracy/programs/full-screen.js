// Programs that take over the screen.
import { done, input, NO_SELECTION, press, run, secret, selected, send, type } from "../moments.js";
import { REPOSITORY } from "./repository.js";

const NOTE = { "note.txt": "apples\npears" };

export const PAGERS = [
  {
    name: "less",
    moments: [
      [run("(sleep 1; seq 1001 1200) | less"), input("1023")],
      [press("Space"), input("1046")],
      [send("/1150"), input("1172")],
      [press("q"), done(0)],
    ],
  },
  {
    name: "more",
    moments: [
      [run("(sleep 1; seq 1001 1200) | more"), input("1023", "--More--")],
      [press("Space"), input("1045", "--More--")],
      [press("q"), done(0)],
    ],
  },
  {
    name: "man",
    files: { "fruit.1": `.TH FRUIT 1\n.SH NAME\nfruit - sort apples\n${".PP\nMore.\n".repeat(40)}.SH BUGS\nWorms.` },
    moments: [
      [run("man --pager=less ./fruit.1"), input("sort apples", "press h for help")],
      [press("G"), input("Worms.")],
      [press("q"), done(0)],
    ],
  },
  {
    name: "top",
    check: "top -V",
    moments: [
      [run("top -p $$"), input("load average", "COMMAND")],
      [press("d"), input("Change delay from")],
      [send("0.5"), input("load average")],
      [press("q"), done(0)],
      [run("top -p $$ -b -n 2 -d 1"), done(0, "COMMAND")],
    ],
  },
  {
    name: "htop",
    moments: [
      [run("htop --readonly -p $$"), input("Load average", "F10")],
      [press("F6"), input("Sort by")],
      [press("Escape"), input(/F1\s*Help/)],
      [press("q"), done(0)],
    ],
  },
];

export const EDITORS = [
  {
    name: "vim",
    files: { ...NOTE, "sum.py": "# Plums\nimport os\ntotal = 1\nprint(total)" },
    moments: [
      [run("vim note.txt"), input("pears")],
      [type("oplums"), input("plums", "-- INSERT --")],
      [press("Escape"), input("plums")],
      [send(":sleep 1 | echo 6 * 7"), input("42")],
      [send(":!printf 'Result: '; sleep 1; expr 6 \\* 8"), input("48", "Press ENTER")],
      [press("Enter"), input("plums")],
      [send(":confirm quit"), input("Save changes")],
      [press("y"), done(0)],
      [run("vim sum.py"), input("import os"), NO_SELECTION],
      [send(":q"), done(0)],
    ],
  },
  {
    name: "nano",
    files: NOTE,
    moments: [
      [run("nano note.txt"), input("pears", "Exit")],
      [press("Ctrl+T"), input("Command to execute")],
      [send("sleep 1; expr 6 \\* 7"), input("42")],
      [press("Ctrl+X"), input("Save modified buffer?")],
      [press("y"), input("File Name to Write")],
      [press("Enter"), done(0)],
    ],
  },
  {
    name: "emacs",
    files: NOTE,
    moments: [
      [run("emacs -nw -Q note.txt"), input("pears")],
      [press("Alt+:"), input("Eval:")],
      [send('(progn (message "Working...") (sleep-for 1) (insert (format "%d" (* 6 7))))'), input("42apples")],
      [press("Ctrl+X Ctrl+C"), input("Save file")],
      [press("y"), done(0)],
    ],
  },
  {
    name: "ed",
    files: NOTE,
    moments: [
      [run("ed note.txt"), input("13")],
      [send("2p"), input("pears")],
      [send("!printf 'Result: '; sleep 1; expr 6 \\* 7"), input("42")],
      [send("q"), done(0)],
    ],
  },
];

/** whiptail and dialog take the same arguments. */
const boxes = (name, passwordFlags) => ({
  name,
  moments: [
    [run(`${name} --menu 'Which fruit?' 12 40 3 a apples b pears`), input("Which fruit?", "pears")],
    [press("Down"), input("pears"), selected("pears")],
    [press("Enter"), done(0)],
    [run(`${name} ${passwordFlags} 'Password:' 8 40`), secret("Password:")],
    [send("open-sesame"), done(0)],
    [run(`(echo 10; sleep 1; echo 90; sleep 1) | ${name} --gauge 'Installing:' 8 40 0`), done(0)],
    [run(`${name} --yesno 'Publish?' 8 40`), input("Publish?")],
    [press("Tab Enter"), done(1)],
  ],
});

export const PICKERS = [
  {
    name: "fzf",
    moments: [
      [run("seq 100000 | fzf"), input("100000/100000")],
      [type("99999"), input(/\b1\/100000/)],
      [press("Enter"), done(0, "99999")],
      [run("(sleep 1; printf '%s\\n' apples pears plums) | fzf --sync --height 10"), input("3/3", "plums")],
      [type("ea"), input("1/3", "pears")],
      [press("Escape"), done(130)],
    ],
  },
  {
    name: "lazygit",
    files: {
      ".config/lazygit/config.yml": "disableStartupPopups: true\nupdate: { method: never }\ngit: { autoFetch: false }",
    },
    prepare: REPOSITORY,
    moments: [
      [run("cd project; lazygit"), input("apples.txt", "Add pears")],
      [press("a"), input("Staged changes")],
      [press("c"), input("Commit summary")],
      [send("Add varieties"), input(/[0-9a-f]{8} Ad.* Add varieties/)],
      [press("q"), done(0)],
    ],
  },
  boxes("whiptail", "--passwordbox"),
  boxes("dialog", "--insecure --passwordbox"),
];
