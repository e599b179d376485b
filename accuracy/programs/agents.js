// The terminal UIs of coding agents. They run with no network, and talk to a scripted model.
import { AGENTS as SET_UPS } from "../agents.js";
import { done, input, PATIENTLY, placeholder, press, prints, run, send } from "../moments.js";

/** What each shows at its start and when it asks for approval, and the message that ends it. */
const WORDING = {
  claude: { ready: [input("Claude Code", "❯")], asks: "Do you want to proceed?", quit: "/exit" },
  codex: { ready: [input("OpenAI Codex", "›"), placeholder("Ask Codex")], asks: "Yes, proceed", quit: "/quit" },
  gemini: { ready: [input("Type your message")], asks: "Allow once", quit: "/quit" },
  opencode: { ready: [input("Ask anything")], asks: "Allow once", quit: "/exit" },
};

/** An agent may draw a space as one that does not break. */
const everyItemOf = (count) => Array.from({ length: count }, (_, at) => new RegExp(`Item\\s${at + 1}\\sof\\s${count}`));

/** A chat repeats each message in its transcript, where it may look just as it did in the field. */
const say = (message, truth) => [send(message, PATIENTLY), truth, prints(message)];

export const AGENTS = Object.entries(WORDING).map(([name, { ready, asks, quit }]) => ({
  name,
  check: `command -v ${name} && offline true`,
  prepare: `mkdir project\n${SET_UPS[name].prepare}`,
  moments: [
    [run(`cd project; offline ${SET_UPS[name].command}`, PATIENTLY), ...ready],
    say("Count to 60", input(...everyItemOf(60))),
    say("Make a file", input(asks)),
    [press("Enter", PATIENTLY), input("forty-two")],
    say("Count to 300 at once", input(...everyItemOf(300))),
    say(quit, done(0)),
  ],
}));
