import { appendFileSync } from "node:fs";
import { join } from "node:path";
import { install } from "./install.ts";
import { newUser } from "./tagent.ts";

const MISHAPS = `const fs = require("node:fs"), { readSync, writeSync } = fs;
const die = () => process.kill(process.pid, "SIGKILL");
fs.readSync = (fd, buffer, ...rest) => {
  const length = readSync(fd, buffer, ...rest);
  let text = rest.length > 0 ? "" : buffer.toString("latin1", 0, length);
  if (!text.includes("LOSE")) return length;
  while (!/LOSE.*;ready;/s.test(text)) try { text += buffer.toString("latin1", 0, readSync(fd, buffer)); } catch {}
  die();
};
const again = process.env.HOME + "/die-again";
const isDoomed = fs.existsSync(again) && fs.fstatSync(0).isFIFO();
fs.writeSync = (fd, bytes, ...rest) => {
  const length = writeSync(fd, bytes, ...rest);
  const isHeaderOfState = length === 9 && rest[2] === 0;
  if (isDoomed && isHeaderOfState) fs.rmSync(again), die();
  return length;
};`;

/**
 * A user whose sidecar dies after it has read all output from `LOSE` to the next prompt, and has dealt with none of it.
 * If the home has a file `die-again`, the next sidecar removes it and dies too, just after it has first saved a state.
 */
export async function unluckyUser() {
  const user = newUser();
  const preload = user.writeFile("mishaps.cjs", MISHAPS);
  const { root, entry } = install(user);
  appendFileSync(join(root, "bin/load-bundle.cjs"), `require(${JSON.stringify(preload)});`);
  await user.tagent(["pty", "server", "start"], { entry });
  return user;
}
