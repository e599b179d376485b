// Everything that the scripts drive. Debian's versions are those of the release; the others are pinned here.

/** For the host and the image. None of these adds an account or starts a service. */
export const DEBIAN = [
  ...["bc", "default-jdk-headless", "dialog", "ed", "emacs-nox", "fzf", "gcc", "gdb", "git", "gnupg", "gradle"],
  ...["htop", "ipython3", "less", "libc6-dev", "libnss-wrapper", "lua5.4", "make", "man-db", "nano", "openssl", "perl"],
  ...[
    "procps",
    "python3",
    "python3-click",
    "python3-rich",
    "ruby",
    "sqlite3",
    "tmux",
    "unzip",
    "vim",
    "whiptail",
    "zip",
  ],
];

/** For the host alone, where the agents need a network namespace. */
export const DEBIAN_ON_HOST = ["iproute2", "sudo"];

/** For the image alone, whose accounts are ours to change. */
export const DEBIAN_IN_IMAGE = ["sudo"];

/** Debian's packages of these servers would add accounts and services, and its Node is too old for the npm list. */
export const CONDA_FORGE = [
  "lazygit=0.62",
  "nodejs=24",
  "openssh=10",
  "postgresql=18",
  "python=3.13",
  "redis-server=8",
];

export const NPM = {
  "@anthropic-ai/claude-code": "2.1",
  "@clack/prompts": "1",
  "@google/gemini-cli": "0.72",
  "@inquirer/prompts": "10",
  "@openai/codex": "0.177",
  "create-vite": "9.4",
  enquirer: "2",
  jest: "30",
  nodemon: "3",
  "opencode-ai": "1.19",
  ora: "10",
  prompts: "2",
  typescript: "7",
  vite: "8",
  vitest: "5",
};

/** No install script is run. These would only put the binary from another package in their command's place. */
export const NPM_BINARIES = {
  claude: `@anthropic-ai/claude-code-linux-${process.arch}/claude`,
  opencode: `opencode-linux-${process.arch}/bin/opencode`,
};
