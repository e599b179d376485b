import { render } from "preact";
import { App } from "./app.tsx";
import "@xterm/xterm/css/xterm.css";
import "./styles/base.css";
import "./styles/layout.css";
import "./styles/session.css";
import "./styles/chat.css";

// A terminal measures its cells once, so it has to find its own font there.
await document.fonts.load('14px "Fira Code"').catch(() => {});
render(<App />, document.body);
