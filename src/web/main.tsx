import { render } from "preact";
import { App } from "./app.tsx";
import "@xterm/xterm/css/xterm.css";
import "./styles/base.css";
import "./styles/layout.css";
import "./styles/session.css";
import "./styles/chat.css";

// Load the font first, since a terminal measures its cells only once.
await document.fonts.load('14px "Fira Code"').catch(() => {});
render(<App />, document.body);
