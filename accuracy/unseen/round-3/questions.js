// Programs that ask a few questions, do their work and end.
import { done, input, PATIENTLY, press, run, secret, send } from "../../moments.js";
import { REPOSITORY } from "../../programs/repository.js";

export const INSTALLERS = [
  {
    name: "sphinx-quickstart",
    moments: [
      [run("sphinx-quickstart docs", PATIENTLY), input("Separate source and build directories")],
      [send("y"), input("Project name:")],
      [send(""), input("Please enter some text", "Project name:")],
      [send("Shop"), input("Author name(s):")],
      [send("Ada"), input("Project release")],
      [send("1.2"), input("Project language")],
      [send(""), done(0, "Finished")],
    ],
  },
  {
    name: "release-it",
    env: { NO_UPDATE_NOTIFIER: "1" },
    prepare: `${REPOSITORY}
      echo '{"name": "shop", "version": "1.0.0"}' >package.json
      echo '{"npm": {"publish": false}, "git": {"push": false, "requireUpstream": false},
        "hooks": {"after:bump": "sleep 2"}}' >.release-it.json
      git add .; git commit --quiet --message='Add varieties'`,
    moments: [
      [run("cd project; release-it", PATIENTLY), input("Select increment", "major (2.0.0)")],
      [press("Down"), input("❯ minor")],
      [press("Enter"), input("Commit (Release 1.1.0)?")],
      [send("y"), input("Tag (1.1.0)?")],
      [send("y"), done(0, "Done")],
    ],
  },
];

export const TOOLS = [
  {
    name: "rclone",
    moments: [
      [run("rclone config"), input("No remotes found", "n/s/q>")],
      [send("s"), input("Add Password", "a/q>")],
      [send("a"), secret("Enter NEW configuration password")],
      [send("open-sesame"), secret("Confirm NEW configuration password")],
      [send("open-sesame"), input("Your configuration is encrypted", "c/u/q>")],
      [send("q"), input("No remotes found", "n/s/q>")],
      [send("q"), done(0)],
    ],
  },
  {
    name: "minisign",
    check: "minisign -v",
    files: { "note.txt": "apples" },
    moments: [
      [run("minisign -G -s key -p key.pub"), secret("Password:")],
      [send("open-sesame"), secret("Password (one more time):")],
      [send("open-sesame", PATIENTLY), done(0, "The secret key was saved")],
      [run("minisign -S -s key -m note.txt"), secret("Password:")],
      [send("wrong-word", PATIENTLY), done(2, "Wrong password")],
    ],
  },
  {
    name: "svn",
    prepare: String.raw`
      svnadmin create repository
      svn checkout --quiet "file://$HOME/repository" theirs
      echo apples >theirs/note.txt; svn add --quiet theirs/note.txt; svn commit --quiet -m 'Add a note' theirs
      svn checkout --quiet "file://$HOME/repository" mine
      echo pears >theirs/note.txt; svn commit --quiet -m 'Sell pears' theirs
      echo plums >mine/note.txt
      printf '#!/bin/sh\n/bin/sleep 2\n' | install /dev/stdin repository/hooks/pre-commit`,
    moments: [
      [run("cd mine; svn update"), input("Merge conflict discovered", "Show all options:")],
      [send("df"), input("+plums", "Show all options:")],
      [send("mf"), done(0, "marked as resolved")],
      [run("svn commit --editor-cmd true"), input("Log message unchanged", "(a)bort")],
      [send("c"), done(0, "Committed revision 3")],
    ],
  },
  {
    name: "lftp",
    prepare: `
      mkdir served; head -c 100000 /dev/zero >served/stock.bin
      /usr/bin/python3 -m pyftpdlib -i 127.0.0.1 -p $PORT -d served -u ada -P open-sesame 2>log &
      until grep -q 'starting FTP server' log; do kill -0 $!; sleep 0.1; done`,
    moments: [
      [run("lftp -u ada -p $PORT 127.0.0.1"), secret("Password:")],
      [send("open-sesame"), input("lftp ada@127.0.0.1:~>")],
      [send("ls"), input("stock.bin", "lftp ada@127.0.0.1:/>")],
      [send("set net:limit-rate 30000; get stock.bin"), input("100000 bytes transferred")],
      [send("get missing.bin"), input("No such file")],
      [send("exit 3"), done(3)],
    ],
  },
];

export const PROMPT_LIBRARIES = [
  {
    name: "readline-sync",
    check: `node --eval 'require("readline-sync")'`,
    files: {
      "form.cjs": `
        const ask = require("readline-sync");
        ask.question("Service name: ");
        ask.question("Database password: ", { hideEchoBack: true });
        console.log("Looking up the regions");
        setTimeout(() => {
          const region = ask.keyInSelect(["north", "south", "west"], "Region");
          console.log("answers:", region, ask.keyInYNStrict("Deploy now?"));
        }, 2000);`,
    },
    moments: [
      [run("node form.cjs"), input("Service name:")],
      [send("shop"), secret("Database password:")],
      [send("open-sesame"), input("[3] west", "Region [1, 2, 3, 0]:")],
      [press("2"), input("Deploy now?")],
      [send("n"), done(0, "answers: 1 false")],
    ],
  },
];
