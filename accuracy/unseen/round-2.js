// The second round of programs that tagent had never met. The scripts were written before any of them was run.
import { BUILDS, RELAYS, WATCHERS } from "./round-2/builds.js";
import { EDITORS, PAGERS, PICKERS } from "./round-2/full-screen.js";
import { INSTALLERS, PROMPT_LIBRARIES, TOOLS } from "./round-2/questions.js";
import { DATABASES, DEBUGGERS, REPLS } from "./round-2/repls.js";

export const PACKAGES = {
  debian: [
    ...["libmaven-antrun-plugin-java", "litecli", "lldb", "mariadb-client", "mariadb-server-core", "maven", "micro"],
    ...["mkdocs", "ninja-build", "nmon", "ocaml-interp", "peco", "ranger", "restic", "sbcl", "tig", "zile"],
  ],
  conda: ["opentofu=1.11", "questionary=2.1", "watchexec=2.5", "zellij=0.43"],
  npm: { mocha: "12", plop: "4", "ts-node": "10.9", typescript: "5", yarn: "1.22" },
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
