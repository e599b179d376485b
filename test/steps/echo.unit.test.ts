import { expect, test } from "vitest";
import type { Typed } from "../../src/state/command.ts";
import { promptText } from "../../src/steps/text/prompt.ts";
import { Transcript } from "../../src/steps/text/transcript.ts";

/** What the program prints, what is typed, or a reply that reports a prompt, with the output that it must have. */
type Event = string | Typed | { output: string; prompt?: string };

const keys = (text: string, more: Partial<Typed> = {}): Typed => ({
  text,
  byKernel: false,
  answersPrompt: true,
  ...more,
});
const inLineMode = (text: string, more: Partial<Typed> = {}): Typed => keys(text, { byKernel: true, ...more });
const CONTROL = keys("");
const LATER = { answersPrompt: false };
const NEXT_CONTROL = keys("", LATER);
const QUIET = { output: "" };
const [PASTES_ON, PASTES_OFF, HIDE, ERASE] = ["\x1b[?2004h", "\x1b[?2004l", "\x1b[?25l", "\r\x1b[J"];
const right = (text: string): string => `\x1b7\x1b[${40 - text.length}G${text}\x1b8`;
const up = (rows: number): string => `\x1b[${rows}A`;

const STORIES: Record<string, Event[]> = {
  "a right-hand prompt with a clock": [
    ...[`$ ${right("9:59")}`, { output: "", prompt: "$" }],
    ...[keys("date"), `date${right("10:00")}\nnoon\n$ `, { output: "noon\n" }],
  ],
  "a toolbar, and a preview that the result repeats": [
    ...[`> \x1b7\n\nF1 help\x1b8`, QUIET, keys("6*7"), "6*7\x1b7\n42\x1b8", QUIET],
    ...[CONTROL, "\x1b[J\n42\n> ", { output: "42\n" }],
  ],
  "a prompt after output with no line end, which a redraw wipes out": [
    ...["db> ", QUIET, keys("a"), "a\nno enddb> ", { output: "no end" }, keys("b"), `${ERASE}db> b`],
    ...[keys("c", LATER), `${ERASE}db> bc\n7\ndb> `, { output: "7\n" }],
  ],
  "corrections in line mode, in one call": [
    ...["Name: ", QUIET, inLineMode("x"), inLineMode("^U", LATER)],
    ...[inLineMode("k", LATER), "x\b \bk\n<k>\n", { output: "<k>\n" }],
  ],
  "an entry from the history, before it is drawn": [
    ...[`${PASTES_ON}> `, QUIET, CONTROL, NEXT_CONTROL, "1+1\n2\n> ", { output: "2\n" }],
  ],
  "the same in an editor that takes no pastes": [
    ...["> ", QUIET, keys("1+1"), "1+1\n2\n> ", { output: "2\n" }],
    ...[CONTROL, NEXT_CONTROL, "1+1\n2\n> ", { output: "2\n" }],
  ],
  "corrections in an editor, before they are drawn": [
    ...["> ", QUIET, keys("ax"), NEXT_CONTROL, keys("b", LATER), NEXT_CONTROL, "ax\b \bb\n7\n", { output: "7\n" }],
  ],
  "output after an erased entry in line mode": [
    ...["Name: ", QUIET, inLineMode("n"), "n", QUIET, inLineMode("^?"), inLineMode("^D", LATER)],
    ...["\b \bno name\nName: ", { output: "no name\n" }, inLineMode("a b."), inLineMode("^W", LATER)],
    ...[inLineMode("^C", LATER), "a b.\b\b  \b\b^Cstopped\n", { output: "stopped\n" }],
  ],
  "output after corrections that have no echo": [
    ...["Password: ", QUIET, keys("a"), NEXT_CONTROL, keys("b", LATER), NEXT_CONTROL, "denied\nPick: "],
    ...[{ output: "denied\n" }, CONTROL, NEXT_CONTROL, "staging\n", { output: "staging\n" }],
  ],
  "output after an erased entry in an editor": [
    ...[`${PASTES_ON}Name: `, QUIET, keys("s"), "s", QUIET, CONTROL, "\b \b", NEXT_CONTROL, "stopped\nName: "],
    ...[{ output: "stopped\n" }, CONTROL, NEXT_CONTROL, `^C${PASTES_OFF}bye\n`, { output: "^Cbye\n" }],
  ],
  "lines above a prompt that no reply has reported": [
    ...["a: ", QUIET, keys("1"), `1\n${PASTES_ON}disk 3 is next\nb: `, keys("2"), "2\nend\n"],
    { output: "disk 3 is next\nend\n" },
  ],
  "a prompt of two lines that comes again within one call": [
    ...[`${PASTES_ON}~\n> `, QUIET, keys("a"), `a\n1\n${PASTES_ON}~\n> `, keys("b"), "b\n2\n", { output: "1\n2\n" }],
  ],
  "a very long line before a key": [
    ...[`a${" ".repeat(50_000)}b`, { output: `a${" ".repeat(50_000)}b` }, keys("y"), "ok\n", { output: "ok\n" }],
  ],
  "an entry of two lines from the history": [
    ...[">>> ", QUIET, CONTROL, "if a:\n...   b", QUIET, CONTROL, "\n7\n>>> ", { output: "7\n" }],
  ],
  "a prompt of two lines that shrinks at the Enter": [
    ...[`${PASTES_ON}~/shop main\n> `, { output: "", prompt: "~/shop main\n>" }, keys("pwd")],
    ...[`pwd${up(1)}${ERASE}❯ pwd\n${PASTES_OFF}/shop${PASTES_ON}~/shop main\n> `, { output: "/shop" }],
  ],
  "an entry that the editor wraps itself": [
    ...["> ", QUIET, keys("x".repeat(50)), `${"x".repeat(38)}\n${"x".repeat(12)}\nxx\n> `, { output: "xx\n" }],
  ],
  "a paste of which the editor shows only the end": [
    ...["> ", QUIET, keys("a=1\rb=2\rc=3\rc", { pasted: true }), `${ERASE}. b=2\n. c=3\n. c`],
    ...[CONTROL, "\n3\n> ", { output: "3\n" }],
  ],
  "a paste whose tabs are drawn as ^I": [
    ...[
      "> ",
      QUIET,
      keys("if a:\r\tb", { pasted: true }),
      "if a:\n...: ^Ib",
      CONTROL,
      "\n^Ib\n> ",
      { output: "^Ib\n" },
    ],
  ],
  "a paste in two parts, while the editor seems busy": [
    ...[`${PASTES_ON}>>> `, QUIET, keys("if a:", { ...LATER, pasted: true }), "if a:\n... "],
    ...[keys(" b", { ...LATER, pasted: true }), " b", CONTROL, `\n7\n${PASTES_ON}>>> `, { output: "7\n" }],
  ],
  "a paste that has no echo": [
    ...["Code: ", QUIET, keys("abc", { pasted: true }), CONTROL, "\n---\nabc\n", { output: "---\nabc\n" }],
  ],
  "an entry that scrolls sideways": [
    ...["> ", QUIET, keys(`a${"x".repeat(50)}`), `<${"x".repeat(36)}\nok\n> `, { output: "ok\n" }],
  ],
  "a question that is drawn again with its answer": [
    ...["? Name: (app) ", QUIET, keys("kim"), `${ERASE}✔ Name: kim\n${HIDE}? Fruit?\n❯ fig\n  kiwi`, QUIET],
    ...[CONTROL, `${up(2)}${ERASE}✔ Fruit? fig\nsaved\n`, { output: "fig\nsaved\n" }],
  ],
  "a field above a hidden cursor": [
    ...[`${HIDE}Name: \n`, { output: "Name: \n" }, keys("kim"), `${up(1)}${ERASE}Name: kim\nhi kim\n`],
    { output: "hi kim\n" },
  ],
  "a message that pushes the field down": [
    ...[`${PASTES_ON}> ${ERASE}joined\n> `, { output: "joined\n", prompt: ">" }],
    ...[keys("hi"), `h${ERASE}left\n> hi\n> hi\n`, { output: "left\n> hi\n" }],
  ],
  "a prompt that ends like the one before": [
    ...["password: ", QUIET, CONTROL, "\nRepeat password: ", { output: "", prompt: "Repeat password:" }],
  ],
  "output after a key that has no echo": [
    ...["Go? ", QUIET, keys("g"), "went g\nKey? ", { output: "went g\n" }, keys("y"), "\ny\n", { output: "y\n" }],
  ],
  "output in the place of a pager's prompt": [
    ...["--More--", QUIET, keys(" "), `${ERASE}}\n--More--`, { output: "}\n" }],
    ...[CONTROL, `${ERASE}<html>\n`, { output: "<html>\n" }],
  ],
  "output in the place of an erased field": [
    ...["calc> ", QUIET, keys("abc"), `abc${ERASE}you said abc\n`, { output: "you said abc\n" }],
  ],
  "progress that goes on over input that was typed ahead": [
    ...["Copying 10%", NEXT_CONTROL, "\rCopying 100%\n", { output: "Copying 100%\n" }],
  ],
};

test.each(Object.entries(STORIES))("only output is told of %s", (_name, events) => {
  const transcript = new Transcript(0, { rows: 10, cols: 40 });
  let output = "";
  const sink = (text: string): void => {
    output += text;
  };
  for (const event of events) {
    if (typeof event === "string") {
      const data = Buffer.from(event.replaceAll("\n", "\r\n"));
      transcript.read([{ type: "output", data, seq: transcript.position + 1, time: 0 }], sink);
    } else if ("text" in event) {
      transcript.expect(event, transcript.position);
    } else {
      const prompt = promptText(transcript.prompt);
      transcript.take(sink, { prompting: true });
      expect({ output, prompt }).toMatchObject(event);
      output = "";
    }
  }
});
