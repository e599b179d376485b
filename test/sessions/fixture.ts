import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { expect } from "vitest";
import { deleteInUse } from "../support/delete-in-use.ts";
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

/** Deletes `folder` of the state directory, and waits until the sidecar has written again what session `id` needs. */
export async function loseState(user: User, id: string, folder = ".") {
  await deleteInUse(join(user.state, folder));
  const ofSession = ["session.json", "state", "screen.json"].map((name) => `sessions/${id}/${name}`);
  for (const file of [...ofSession, "token", "sidecar.json", "standby.json"]) await appears(user, `state/${file}`);
}
