// The first round of programs that tagent had never met: 25 whose commands begin with a to h.
import { BUILDS, SERVERS, WATCHERS } from "./round-1/builds.js";
import { EDITORS, PAGERS, PICKERS } from "./round-1/full-screen.js";
import { SCAFFOLDERS, TOOLS } from "./round-1/questions.js";
import { RELAYS } from "./round-1/relays.js";
import { DATABASES, DEBUGGERS, REPLS } from "./round-1/repls.js";

export const PACKAGES = {
  debian: [
    ...["bat", "borgbackup", "btop", "cargo", "cmake", "delve", "dtach", "entr", "gdbmtool", "gocryptfs", "golang-go"],
    ...["guile-3.0", "hugo", "python3-django", "python3-pyftpdlib", "ruby-byebug", "tnftp"],
    ...["gcc", "git", "less", "libc6-dev", "make", "perl"],
  ],
  conda: ["broot=1.55", "copier=9.11", "deno=2.8", "duckdb-cli=1.5", "erlang=29", "groovy=5_0_4", "helix=25.07"],
  npm: { ava: "8", "create-next-app": "16.4" },
};

export const KINDS = {
  REPLs: REPLS,
  Debuggers: DEBUGGERS,
  "Database shells": DATABASES,
  "Installers, scaffolders": SCAFFOLDERS,
  "Tools that ask": TOOLS,
  "Pagers, monitors": PAGERS,
  Editors: EDITORS,
  "Pickers, dialogs": PICKERS,
  Watchers: WATCHERS,
  "Dev servers": SERVERS,
  Builds: BUILDS,
  Relays: RELAYS,
};
