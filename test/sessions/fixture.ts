import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { eventually } from "../support/eventually.ts";
import { verbsOf } from "../support/steps.ts";
import { newUser, type User } from "../support/tagent.ts";

export const UNTIL_GO = "until [ -e go ]; do sleep 0.01; done";

export async function session(user = newUser(), ...flags: string[]) {
  return { user, ...verbsOf(user, (await user.json("start", ...flags)).id) };
}

export const appears = (user: User, file: string) =>
  eventually(() => expect(existsSync(join(user.home, file))).toBe(true));
export const standbyOf = (user: User) => JSON.parse(readFileSync(join(user.state, "standby.json"), "utf8")).pid;
