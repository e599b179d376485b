import type { FastifyRequest } from "fastify";
import { expect, test } from "vitest";
import { subjectOf } from "../../../src/sidecar/replicas/homes.ts";

const ADA = ["place:open-terminal:ada"];
const headers = { "x-user-id": "ada" };

function subject(url: string, request: object, keyInFirstFrame = true) {
  const routeOptions = { url, config: { keepsUsersApart: true, keyInFirstFrame } };
  return subjectOf({ routeOptions, headers: {}, ...request } as FastifyRequest);
}

test("a request about a box goes to its replica, and one for a new name makes that", () => {
  const native = (url: string, request: object) =>
    subjectOf({ routeOptions: { url, config: {} }, headers: {}, ...request } as FastifyRequest);
  expect(native("/v1/box/fork", { body: { box: "a", name: "b" } })).toEqual({ keys: ["box:a"] });
  expect(native("/v1/box/patch", { query: { box: "a" } })).toEqual({ keys: ["box:a"] });
  expect(native("/v1/pty/start", { body: { box: "a", name: "b" } })).toEqual({ keys: ["box:a"], newName: "b" });
  expect(native("/v1/pty/archive", { query: { id: "a", name: "file" } }).keys.at(-1)).toBe("box:a");
  expect(native("/v1/box/create", { body: { name: "a" } })).toEqual({ keys: ["box:a"], claims: true });
  expect(native("/v1/box/copy", { query: { name: "a" } })).toEqual({ keys: ["box:a"], claims: true });
  expect(native("/v1/box/create", { body: {} })).toBeUndefined();
});

test("Open Terminal's requests go to their user's replica, and only one that has shown the key can make that", () => {
  expect(subject("/api/terminals/user/input", { headers }, false)).toEqual({ keys: ADA, claims: true });
  for (const url of ["/execute", "/execute/:process_id/status"]) {
    expect(subject(url, { headers })).toEqual({ keys: ADA, claims: true });
    for (const named of [{ headers }, { query: { user_id: "ada" } }])
      expect(subject(url, { ...named, ws: true })).toEqual({ keys: ADA, claims: false });
  }
  expect(subject("/api/terminals/:id", { params: { id: "1" }, ws: true })).toEqual({ keys: ["terminal:1"] });
});
