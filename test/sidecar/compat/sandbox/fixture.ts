import { readFileSync } from "node:fs";
import { StateDirectory } from "../../../../src/client/state.ts";

export const BASE = "/api/sandboxterminal";
export const BLOCKED = "Command blocked for security reasons";
export const INVALID_PATH = "The specified path is invalid or inaccessible";

export function clientOf(user) {
  const request = (path, json?, init = {}) => user.fetch(BASE + path, { json, ...init });
  const call = async (path, json?) => {
    const response = await request(path, json);
    return { status: response.status, body: await response.json() };
  };
  const execute = async (command, rest = {}) => (await call("/execute", { command, ...rest })).body;
  const stream = async (command, rest = {}) => (await request("/execute/stream", { command, ...rest })).text();
  const isSafe = async (command) => (await call("/check-command", { command })).body.isSafe;
  const logged = () =>
    readFileSync(new StateDirectory(user.state).logPath, "utf8")
      .trim()
      .split("\n")
      .map((line) => JSON.parse(line));
  return { request, call, execute, stream, isSafe, logged };
}

export const configure = (user, settings) =>
  user.writeFile("appsettings.json", JSON.stringify({ SandboxTerminal: settings }));
export const isAlive = (pid) => `grep -qs '^State:.[RSD]' /proc/${pid}/status && echo alive || echo gone`;
