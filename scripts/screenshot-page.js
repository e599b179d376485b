// Takes docs/images/page.png: the real page, on real sessions in a small project of their own.
import { execFileSync, spawnSync } from "node:child_process";
import { mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { launchChromium } from "./chromium.js";

const root = join(import.meta.dirname, "..");
const home = mkdtempSync(join(tmpdir(), "tagent-screenshot-"));
const cwd = join(home, "shop");
const env = {
  PATH: process.env.PATH,
  HOME: home,
  SHELL: "/bin/bash",
  LANG: "C.UTF-8",
  TAGENT_HOME: join(home, "state"),
};

const cart = (total) => `export function total(items, discount = 0) {
  const sum = items.reduce((sum, item) => sum + item.price * item.count, 0);
  return ${total};
}
`;
const CHECK = `import { total } from "./cart.mjs";

const cents = total([{ price: 999, count: 3 }], 0.1);
process.exitCode = Number.isInteger(cents) ? 0 : 1;
console.log(process.exitCode ? "\\x1b[31m✖\\x1b[m" : "\\x1b[32m✔\\x1b[m", "a total is whole cents:", cents);
`;

const tagent = (...args) => spawnSync(join(root, "bin/tagent"), args, { cwd, env, encoding: "utf8" }).stdout.trim();

function createProject() {
  mkdirSync(cwd);
  writeFileSync(join(home, ".bashrc"), String.raw`PS1='\[\e[1;36m\]\W\[\e[m\] $ '`);
  writeFileSync(join(cwd, "cart.mjs"), cart("sum * (1 - discount)"));
  writeFileSync(join(cwd, "check.mjs"), CHECK);
  const commit = "git init -q && git add . && git -c user.name=shop -c user.email=shop@example.com commit -qm Start";
  execFileSync("sh", ["-c", commit], { cwd, env });
}

function startSessions() {
  for (const name of ["fix-rounding", "dev-server", "release", "notes", "scratch"])
    tagent("pty", "start", "--name", name, "--rows", "18", "--cols", "104");
  tagent("pty", "run", "dev-server", "python3 -m http.server --bind 127.0.0.1 0", "--until", "Serving");
  tagent("pty", "run", "release", "git push origin main");
  tagent("pty", "run", "notes", "vim NOTES.md");
  tagent("pty", "stop", "scratch");
  const fix = "sed -i 's/return \\(.*\\);/return Math.round(\\1);/' cart.mjs";
  for (const command of ["node check.mjs", fix, "node check.mjs", "git add -p"])
    tagent("pty", "run", "fix-rounding", command);
}

const browser = await launchChromium();
try {
  createProject();
  startSessions();
  const page = await browser.newPage({
    viewport: { width: 1340, height: 760 },
    deviceScaleFactor: 1.5,
    colorScheme: "dark",
  });
  await page.goto(tagent("ui", "--no-open"));
  await page.getByRole("link", { name: /fix-rounding Needs input/ }).click();
  await page.locator(".xterm-rows").getByText("Stage this hunk").waitFor();
  await page.getByText("exit 1", { exact: true }).waitFor();
  await page.getByRole("link", { name: /notes Full screen/ }).waitFor();
  await page.screenshot({ path: join(root, "docs/images/page.png") });
} finally {
  await browser.close();
  tagent("pty", "server", "stop");
  rmSync(home, { recursive: true, force: true, maxRetries: 5 });
}
