// Every script, by kind. A program has a `name`, its `moments`, and where it needs them:
//
//   check      a command that proves it runs; the default is `<name> --version`
//   files      what its home holds
//   prepare    shell commands to run in that home first; $PORT is a free port
//   env        more variables
//   only       the one place where it can run
//   needsSudo  it uses the guest's password for sudo, so it is left out unless root starts the run
//   alsoNeeds  another place that must be set up
import { AGENTS } from "./agents.js";
import { BUILDS, WATCHERS } from "./builds.js";
import { EDITORS, PAGERS, PICKERS } from "./full-screen.js";
import { PROMPT_LIBRARIES } from "./prompt-libraries.js";
import { INSTALLERS, TOOLS } from "./questions.js";
import { RELAYS } from "./relays.js";
import { DATABASES, DEBUGGERS, REPLS } from "./repls.js";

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
  Agents: AGENTS,
};
