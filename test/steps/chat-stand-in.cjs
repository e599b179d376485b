// Has what the interfaces of coding agents share: a field that stays open during work, an offer to interrupt, and answers
// that scroll by. To be the hardest case, it shows nothing for a while after a message, and does not move while it works.
// A message that holds a number gets that many lines, all at once. One with "ask" gets a dialog first.
// After one with "stall", it seems to work for as long as its terminal is tall, until the file `go` exists.
const { appendFileSync, existsSync } = require("node:fs");
const { setTimeout: sleep } = require("node:timers/promises");

const CURSOR_QUERY = "\x1b[6n";
const isFullScreen = process.argv[2] === "full";
const history = ["Welcome"];
let [field, status, dialog, printed, height] = ["", "", undefined, 0, 0];

function draw() {
  const footer = dialog ? ["Go on?", "› 1. Yes", "  2. No", "esc to cancel"] : [status, `› ${field}`, "", "? for help"];
  if (!isFullScreen) {
    const lines = [...history.slice(printed), ...footer];
    process.stdout.write(`${height ? `\x1b[${height}A` : ""}\r\x1b[J${lines.join("\r\n")}\r\n`);
    [printed, height] = [history.length, footer.length];
    return;
  }
  const room = process.stdout.rows - footer.length;
  const window = history.slice(-room);
  if (!window.some((line) => line.startsWith("›")) && history.length > room) {
    window[0] = history.findLast((line) => line.startsWith("›"));
  }
  const rows = [...window, ...Array(room - window.length).fill(""), ...footer];
  process.stdout.write(rows.map((text, row) => `\x1b[${row + 1}H${text}\x1b[K`).join(""));
}

async function work() {
  status = "Working (esc to interrupt)";
  draw();
  await sleep(700);
  status = "";
}

async function answer(message) {
  process.stdout.write(CURSOR_QUERY);
  await sleep(400);
  history.push(...message.split("\r").map((line, index) => `${index ? " " : "›"} ${line}`));
  await work();
  if (message.includes("ask")) {
    history.push("Before the question.");
    await new Promise((resolve) => {
      dialog = resolve;
      draw();
    });
    dialog = undefined;
    await work();
  }
  const count = Number(/\d+/.exec(message));
  for (let line = 1; line <= count; line++) history.push(`Line ${line} of ${count}, with some more words to fill it.`);
  draw();
}

process.stdout.write(`${isFullScreen ? "\x1b[?1049h" : ""}\x1b[?2004h\x1b[?25l`);
process.stdout.on("resize", () => {
  const { rows } = process.stdout;
  if (history.some((line) => line.includes("stall")) && !existsSync("go")) {
    appendFileSync("heights", `${rows}\n`);
    status = rows > 24 ? "Working (esc to interrupt)" : "";
  } else status = "";
  draw();
});
process.stdin.setRawMode(true).on("data", (keys) => {
  if (/^\x1b\[\d+;\d+R$/.test(keys)) return;
  if (dialog) return dialog();
  if (String(keys) === "\r") void answer(field);
  field = String(keys) === "\r" ? "" : field + String(keys).replace(/\x1b\[20[01]~/g, "");
  draw();
});
draw();
