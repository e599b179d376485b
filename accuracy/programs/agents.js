// The terminal UIs of coding agents. They run with no network, and talk to a model that has one answer.
import { done, input, matched, PATIENTLY, placeholder, run, send, thenShows } from "../moments.js";

export const AGENTS = [
  {
    name: "codex",
    check: "offline codex --version",
    prepare: `
      mkdir -p .codex project
      cat >.codex/config.toml <<END
      model = "scripted"
      model_provider = "scripted"
      check_for_update_on_startup = false
      [model_providers.scripted]
      name = "Scripted"
      base_url = "http://127.0.0.1:$PORT/v1"
      [projects."$HOME/project"]
      trust_level = "trusted"
      END`,
    moments: [
      // Codex takes typing from the start, but submits nothing until its status line names the model.
      [
        run("cd project; offline codex", PATIENTLY),
        input("OpenAI Codex", "›"),
        placeholder("Ask Codex"),
        thenShows("scripted default"),
      ],
      [send("What is six times seven?", { until: "forty-two" }), matched("forty-two")],
      [send("/quit"), done(0)],
    ],
  },
  {
    name: "gemini",
    check: "command -v gemini && offline true",
    env: { GEMINI_API_KEY: "scripted" },
    files: {
      ".gemini/settings.json": JSON.stringify({
        general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
        privacy: { usageStatisticsEnabled: false },
        security: { auth: { selectedType: "gemini-api-key" }, folderTrust: { enabled: false } },
      }),
    },
    prepare: "mkdir project",
    moments: [
      [
        run("cd project; GOOGLE_GEMINI_BASE_URL=http://127.0.0.1:$PORT offline gemini --model scripted", PATIENTLY),
        input("Type your message"),
      ],
      [send("What is six times seven?", { until: "forty-two" }), matched("forty-two")],
      [send("/quit"), done(0)],
    ],
  },
];
