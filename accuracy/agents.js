// The coding agents, each set up in an empty home to use the scripted model on $PORT and to ask nothing at its start.
// `prepare` is a shell script that runs in the home. The commands run in its folder `project`, with `offline` in front.

const MODEL = "http://127.0.0.1:$PORT";
/** A shell command that writes `value` as JSON, with the shell's variables filled in. */
const writeJson = (path, value) => `cat <<END | install -D -m 644 /dev/stdin ${path}\n${JSON.stringify(value)}\nEND`;

export const AGENTS = {
  claude: {
    title: "Claude Code",
    prepare: writeJson(".claude.json", {
      hasCompletedOnboarding: true,
      projects: { "$HOME/project": { hasTrustDialogAccepted: true } },
    }),
    command: [
      `env ANTHROPIC_BASE_URL=${MODEL} ANTHROPIC_AUTH_TOKEN=scripted CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC=1`,
      // The scripted model neither searches for tools, nor waits for a server that a loaded machine is slow to start.
      "ENABLE_TOOL_SEARCH=false CLAUDE_CODE_MCP_STARTUP_WAIT_MS=60000",
      "claude --permission-mode default",
    ].join(" "),
    headless: "--print Begin --allowedTools mcp__tagent",
  },
  codex: {
    title: "Codex",
    prepare: `mkdir .codex; cat >.codex/config.toml <<END
model = "scripted"
model_provider = "scripted"
check_for_update_on_startup = false
[model_providers.scripted]
name = "Scripted"
base_url = "${MODEL}/v1"
[projects."$HOME/project"]
trust_level = "trusted"
END`,
    command: "codex",
    headless: "exec --skip-git-repo-check Begin",
  },
  gemini: {
    title: "Gemini CLI",
    prepare: writeJson(".gemini/settings.json", {
      general: { enableAutoUpdate: false, enableAutoUpdateNotification: false },
      privacy: { usageStatisticsEnabled: false },
      security: { auth: { selectedType: "gemini-api-key" }, folderTrust: { enabled: false } },
    }),
    command: `env GOOGLE_GEMINI_BASE_URL=${MODEL} GEMINI_API_KEY=scripted gemini --model scripted`,
    headless: "--yolo --prompt Begin",
  },
  opencode: {
    title: "opencode",
    prepare: writeJson("project/opencode.json", {
      autoupdate: false,
      permission: { bash: "ask" },
      model: "scripted/scripted",
      provider: {
        scripted: { npm: "@ai-sdk/openai-compatible", options: { baseURL: `${MODEL}/v1` }, models: { scripted: {} } },
      },
    }),
    command: "opencode",
    headless: "run Begin",
  },
};
