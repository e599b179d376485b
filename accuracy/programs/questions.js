// Commands that stop for a question or two.
import { done, input, PATIENTLY, press, run, secret, send } from "../moments.js";
import { REPOSITORY } from "./repository.js";

const MIGRATION = 'printf "Migrating... "; sleep 2; printf "Proceed? "; read answer; exit 3';

export const INSTALLERS = [
  {
    // This apt has a root directory and a repository of its own, so it cannot touch the machine's packages.
    name: "apt-get",
    files: {
      "repository/Packages": ["Package: pie\nDepends: apples", "Package: apples"]
        .map((head) => `${head}\nVersion: 1\nArchitecture: all\nFilename: none.deb\nSize: 1\nDescription: Sample\n`)
        .join("\n"),
    },
    env: { APT_CONFIG: "apt.conf" },
    prepare: `
      mkdir -p root/etc/apt/{apt.conf.d,preferences.d} root/var/lib/{dpkg,apt/lists} root/var/cache/apt/archives
      touch root/var/lib/dpkg/status
      echo "Dir \\"$HOME/root\\"; Dir::State::status \\"$HOME/root/var/lib/dpkg/status\\";" >apt.conf
      echo 'APT::Update::Pre-Invoke { "printf Checking:; sleep 1; echo"; };' >>apt.conf
      echo "deb [trusted=yes] file:$HOME/repository ./" >root/etc/apt/sources.list`,
    moments: [
      [run("apt-get update"), done(0, "Reading package lists")],
      [run("apt-get install --download-only pie"), input("Do you want to continue? [Y/n]")],
      [send("n"), done(1, "Abort.")],
    ],
  },
  {
    name: "npm",
    env: { npm_config_offline: "true", npm_config_update_notifier: "false" },
    files: {
      "slow/package.json": JSON.stringify({ scripts: { postinstall: "sleep 2" } }),
    },
    moments: [
      [run("npm init"), input("package name:")],
      [send("sample"), input("version:")],
      ...["description", "entry point", "test command", "git repository", "keywords", "author", "license", "type"].map(
        (field) => [send(""), input(`${field}:`)],
      ),
      [send(""), input("Is this OK?")],
      [send("yes"), done(0)],
      [run("cd slow; npm install --no-audit"), done(0, "up to date")],
    ],
  },
  {
    name: "create-vite",
    check: "create-vite --help",
    moments: [
      [run("create-vite"), input("Project name:")],
      [send("sample"), input("Select a framework:", "Vanilla")],
      [press("Enter"), input("Select a variant:", "TypeScript")],
      [press("Enter"), input("Add Vite DevTools?")],
      [press("Enter"), input("Install with npm")],
      [send("n"), done(0, "npm run dev")],
    ],
  },
];

export const TOOLS = [
  {
    name: "git",
    prepare: `${REPOSITORY}
  printf '#!/bin/sh\\nprintf "Checking: "; sleep 1; echo ok' | install /dev/stdin .git/hooks/pre-commit`,
    env: { EDITOR: "vim" },
    moments: [
      [run("cd project; git add -p"), input("+russet", "Stage this hunk")],
      [send("y"), input("+comice", "Stage this hunk")],
      [send("y"), done(0)],
      [run("git commit"), input("Please enter the commit message")],
      [send("iAdd varieties"), input("-- INSERT --")],
      [press("Escape Z Z"), done(0, "2 files changed")],
      [run("git rebase -i --exec 'sleep 1' HEAD~1"), input("pick", "Add varieties")],
      [send(":wq"), done(0, "Successfully rebased")],
    ],
  },
  {
    name: "ssh-keygen",
    check: "ssh -V",
    moments: [
      [run("ssh-keygen -t ed25519 -a 100 -f key"), secret("Enter passphrase")],
      [send("open-sesame"), secret("same passphrase again")],
      [send("open-sesame"), done(0, "randomart")],
      [run("ssh-keygen -t ed25519 -f key"), input("Overwrite (y/n)?")],
      [send("n"), done(1)],
    ],
  },
  {
    name: "gpg",
    files: { "note.txt": "apples" },
    moments: [
      [run("gpg --pinentry-mode loopback --symmetric note.txt"), secret("Enter passphrase:")],
      [send("open-sesame"), done(0)],
      // Here it is pinentry that asks: a child of gpg-agent, outside the terminal's session.
      [run("gpgconf --kill gpg-agent; GPG_TTY=$(tty) gpg --decrypt note.txt.gpg"), secret("Passphrase:")],
      [send("open-sesame"), done(0, "apples")],
    ],
  },
  {
    name: "openssl",
    check: "openssl version",
    moments: [
      [run("openssl genrsa -aes256 -out key.pem 3072", PATIENTLY), secret("Enter PEM pass phrase:")],
      [send("open-sesame"), secret("Verifying")],
      [send("open-sesame"), done(0)],
      [run("openssl req -new -key key.pem"), secret("Enter pass phrase for key.pem:")],
      [send("open-sesame"), input("Country Name")],
      [send("GB"), input("State or Province Name")],
      [press("Ctrl+C"), done(130)],
    ],
  },
  {
    name: "unzip",
    check: "unzip -v",
    files: { "note.txt": "apples" },
    prepare: "zip --password open-sesame notes.zip note.txt",
    moments: [
      [run("unzip notes.zip"), secret("note.txt password:")],
      [send("open-sesame"), input("replace note.txt?")],
      [send("r"), input("new name:")],
      [send("copy.txt"), done(0, "copy.txt")],
    ],
  },
  {
    name: "bash",
    files: {
      "install.sh": String.raw`
        select fruit in apples pears; do break; done
        printf 'Fetching %s: ' $fruit; sleep 1; echo ok
        for left in {60..1}; do printf '\rRestart now? [y/n] (%2d s) ' $left; read -t 1 -n 1 answer && break; done
        echo; echo "answer: $answer"`,
    },
    moments: [
      [run("bash install.sh"), input("2) pears", "#?")],
      [send("2"), input("Restart now?")],
      [send("n"), done(0, "answer: n")],
    ],
  },
  {
    name: "cp",
    files: { "new.txt": "apples", "old.txt": "pears" },
    moments: [
      [run("cp -i new.txt old.txt"), input("overwrite 'old.txt'?")],
      [send("y"), done(0)],
      [run("printf 'Copying: '; sleep 1 | cp /dev/stdin copy.txt"), done(0)],
    ],
  },
  // In tagent's containers a setuid bit has no effect. as-guest.sh gives each of these commands its own settings of sudo.
  ...Object.entries({ sudo: "/bin/sh", "sudo-no-pty": "/bin/bash", "sudo-pwfeedback": "/usr/bin/env sh" }).map(
    ([name, shell]) => ({
      name,
      only: "host",
      needsSudo: true,
      check: "sudo --version",
      moments: [
        [run(`sudo ${shell} -c '${MIGRATION}'`), secret("password for guest:")],
        [send("wrong-word"), secret("Sorry, try again.", "password for guest:")],
        [send("open-sesame"), input("Proceed?")],
        [send("y"), done(3)],
        [run(`sudo ${shell} -c 'sleep 4'`), done(0)],
        [run(`sudo ${shell} -c 'printf "Reading lists"; sleep 4; exit 3'`), done(3, "Reading lists")],
      ],
    }),
  ),
];
