// The third round of programs that tagent had never met. The scripts were written before any of them was run.
import { BUILDS, RELAYS, WATCHERS } from "./round-3/builds.js";
import { EDITORS, PAGERS, PICKERS } from "./round-3/full-screen.js";
import { INSTALLERS, PROMPT_LIBRARIES, TOOLS } from "./round-3/questions.js";
import { DATABASES, DEBUGGERS, REPLS } from "./round-3/repls.js";

export const PACKAGES = {
  debian: [
    ...[
      "jekyll",
      "jupyter-server",
      "kakoune",
      "lftp",
      "libh2-java",
      "libjansi1-java",
      "lnav",
      "mc",
      "meson",
      "minisign",
      "mosh",
      "ncdu",
    ],
    ...["pgcli", "ptpython", "python3-pyftpdlib", "python3-sphinx", "rclone", "scala", "sqlline", "subversion"],
    ...["swi-prolog-core", "vifm", "w3m"],
  ],
  conda: [],
  npm: { pnpm: "10", "readline-sync": "1.4", "release-it": "21", rollup: "4" },
};

export const KINDS = {
  REPLs: REPLS,
  Debuggers: DEBUGGERS,
  "Database shells": DATABASES,
  "Installers, scaffolders": INSTALLERS,
  "Tools that ask": TOOLS,
  "Prompt libraries": PROMPT_LIBRARIES,
  "Pagers, monitors": PAGERS,
  Editors: EDITORS,
  "Pickers, dialogs": PICKERS,
  Watchers: WATCHERS,
  Builds: BUILDS,
  Relays: RELAYS,
};
