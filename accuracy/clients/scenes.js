// What the scripted model does through each client, and what it must be shown. A call is a tool, its arguments, and a
// check of the result's text. A scene may have variables for the client, a script to `prepare` it, and an `edit` of the
// documented set-up. It `follows` the docs' paragraph on that client, unless it names the opening of another.
import assert from "node:assert/strict";

const shows =
  (...patterns) =>
  (text) => {
    for (const pattern of patterns) assert.match(text, pattern);
  };
const run = (command, options) => ["terminal_run", { command, ...options }];
/** For Codex's own shell tool. A login shell would set another PATH. */
const inShell = (cmd) => ({ cmd, login: false });

const ASK = `python3 -c 'import getpass; print("length", len(getpass.getpass()))'`;
const MENU = "whiptail --menu Fruit 12 40 2 apple red pear green; echo";

export const SCENES = [
  {
    name: "the tools",
    prompt: /Prefer these tools to your own shell/,
    calls: {
      "a prompt": [...run(ASK), shows(/asks "Password:" \(hidden\); answer with: terminal_send\(.*secret=true/)],
      "its answer": ["terminal_send", { text: "hunter2", secret: true }, shows(/length 7\n\[done: exit code 0/)],
      "a menu": [...run(MENU), shows(/«apple/, /pear/, /answer with: terminal_press\(/)],
      "a move in it": ["terminal_press", { keys: ["Down"] }, shows(/«pear/)],
      "its choice": ["terminal_press", { keys: ["Enter"] }, shows(/pear\n\[done: exit code 0/)],
      "a failing command": [...run("ls /none"), shows(/No such file.*\n\[done: exit code 2/)],
      "an empty vim": [
        ...run("vim empty.txt"),
        (text) => {
          shows(/"empty.txt" \[New/, /vim shows a full screen; answer with: terminal_press\(/)(text);
          assert.ok(Buffer.byteLength(text) < 600, `it has ${Buffer.byteLength(text)} bytes`);
        },
      ],
      "leaving vim": ["terminal_send", { text: ":q" }, shows(/\[done: exit code 0/)],
      "a result that the client cuts": [
        ...run("seq 30000; false", { max_bytes: 200_000 }),
        shows(/\[done: exit code 1/),
      ],
      "a page of output": [
        "terminal_output",
        { from: 10_000 },
        (text) => {
          const [, next] = /for more, call again with .*"from":(\d+)/.exec(text) ?? [];
          const lines = Array.from({ length: next - 10_000 }, (_, index) => 10_000 + index);
          assert.ok(lines.length > 0 && text.includes(lines.join("\n")), "lines are missing");
        },
      ],
      "tagent's own error": ["terminal_wait", { id: "none" }, shows(/session_not_found.*terminal_list/)],
      "a step of over a minute": [
        ...run("sleep 65", { timeout_ms: 0 }),
        (text, client) => assert.match(text, client === "codex" ? /\[running: .*terminal_wait/ : /\[done: exit code 0/),
      ],
    },
  },
  {
    // There is no engine at this address. So the error shows that both variables arrive, and that nothing runs on the host.
    name: "TAGENT_RUNTIME=docker",
    env: { TAGENT_RUNTIME: "docker", DOCKER_HOST: "unix:///nonexistent/engine.sock" },
    calls: { "no command on the host": [...run("true"), shows(/engine_unavailable.*nonexistent/)] },
  },
  {
    name: "the flag --docker",
    env: { DOCKER_HOST: "unix:///nonexistent/engine.sock" },
    edit: (setUp) =>
      setUp
        .replace('"mcp"]', '"mcp", "--docker"]')
        .replace(/^claude .*/m, "$& --docker")
        .replace(/^gemini .*/m, "$& -- --docker"),
    calls: { "no command on the host": [...run("true"), shows(/engine_unavailable.*nonexistent/)] },
  },
  {
    name: "HTTP",
    only: "claude",
    env: { TAGENT_API_KEY: "a-key-for-this-scene-only" },
    prepare:
      "tagent serve --port 3000 >~/serve.log 2>&1 & until grep -q Listening ~/serve.log; do kill -0 $!; sleep 0.1; done",
    follows: "`tagent serve` offers",
    calls: { "a failing command": [...run("ls /none"), shows(/No such file.*\n\[done: exit code 2/)] },
  },
  {
    name: "the command line",
    only: "codex",
    prepare: "tagent pty start --name outside",
    calls: {
      "inside the sandbox": ["exec_command", inShell("tagent pty list"), shows(/Run tagent outside the sandbox/)],
    },
  },
  {
    name: "the command line, with the rule",
    only: "codex",
    follows: "Use [MCP](#mcp) there",
    prepare: "tagent pty start --name outside",
    calls: { "outside the sandbox": ["exec_command", inShell("tagent pty run outside 'expr 6 + 36'"), shows(/^42$/m)] },
  },
];
