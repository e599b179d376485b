// What everyday tasks make a model read: all that the command line prints, on both outputs, with no flag that trims it.
const SET_UP = `git init -q -b main . && git config user.name Bench && git config user.email bench@localhost
for n in 1 2 3 4; do seq $((n * 20)) > file; git add file; git commit -qm "Change $n"; done`;

/** Each task is the arguments of its steps, after the session's name. */
const TASKS = {
  "a short command": [["run", "ls -l /usr/bin | head -n 5"]],
  "a failing command": [["run", "cat no-such-file"]],
  "state between commands": [
    ["run", "export WHO=Ada"],
    ["run", 'echo "$WHO"'],
  ],
  "a slow command": [["run", "sleep 1; echo built"]],
  "a timeout and an interrupt": [
    ["run", "sleep 600", "--timeout", "300ms"],
    ["press", "Ctrl+C"],
  ],
  "a progress bar": [["run", "for n in $(seq 100); do printf '\\r%d%%' $n; done; echo"]],
  "a flood": [["run", "seq 200000"]],
  "a question": [
    ["run", "read -rp 'Go on? [y/N] ' a; echo $a"],
    ["send", "y"],
  ],
  "a password": [
    ["run", "read -rsp 'Password: ' a; echo"],
    ["send", "hunter2"],
  ],
  "a numbered menu": [
    ["run", "select a in red green blue; do echo $a; break; done"],
    ["send", "2"],
  ],
  "a REPL": [
    ["run", "python3 -q"],
    ["send", "6 * 7"],
    ["send", "exit()"],
  ],
  "a debugger": [
    ["run", "python3 -c 'x = 1; breakpoint(); print(x)'"],
    ["send", "p x"],
    ["send", "c"],
  ],
  "a server": [
    ["run", "python3 -u -m http.server 0 --bind 127.0.0.1", "--until", "port \\d+"],
    ["press", "Ctrl+C"],
  ],
  "a log": [["run", "git log --oneline"]],
  "a pager": [
    ["run", "less file"],
    ["press", "G"],
    ["press", "q"],
  ],
  "staging a hunk": [
    ["run", "sed -i 1d file; git add -p"],
    ["send", "y"],
    ["run", "git commit -qm More"],
  ],
  "a new file in vim": [
    ["run", "vim notes"],
    ["send", "--no-enter", "ihello"],
    ["press", "Escape"],
    ["send", ":wq"],
  ],
  "a rebase in vim": [
    ["run", "GIT_EDITOR=vim git rebase -i HEAD~3"],
    ["press", "j"],
    ["send", "--no-enter", "cwfixup"],
    ["press", "Escape"],
    ["send", ":wq"],
  ],
  "a whiptail menu": [
    ["run", "whiptail --menu Fruit 18 60 10 a Apples b Bananas c Cherries"],
    ["press", "Down"],
    ["press", "Enter"],
  ],
};

const quote = (word) => `'${word.replaceAll("'", `'\\''`)}'`;

async function printedBytes(rig) {
  await rig.bash(`mkdir work; cd work; ${SET_UP}; tagent pty start --name work`);
  const sizes = [];
  for (const [task, steps] of Object.entries(TASKS)) {
    const calls = steps.map(([verb, ...rest]) => `tagent pty ${verb} work ${rest.map(quote).join(" ")} 2>&1 || true`);
    const printed = await rig.bash(calls.join("\n"));
    const [{ state }] = (await rig.call("list")).sessions;
    if (state !== "idle" || printed.includes("[error ")) throw new Error(`${task} went wrong:\n${printed}`);
    sizes.push({ task, kilobytes: Buffer.byteLength(printed) / 1000 });
  }
  const largest = sizes.toSorted((one, other) => other.kilobytes - one.kilobytes).slice(0, 2);
  return {
    ours: sizes.reduce((sum, { kilobytes }) => sum + kilobytes, 0),
    note: largest.map(({ task, kilobytes }) => `${kilobytes.toFixed(1)} for ${task}`).join(", "),
  };
}

export const BYTES = [
  { work: `All that ${Object.keys(TASKS).length} everyday tasks print`, unit: "KB", target: 15, measure: printedBytes },
];
