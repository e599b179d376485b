import type { FastifyRequest } from "fastify";
import { expect, test } from "vitest";
import { subjectOf } from "../../../src/sidecar/replicas/homes.ts";

const ADA = ["place:open-terminal:ada"];
const headers = { "x-user-id": "ada" };

function subject(url: string, request: object, keyInFirstFrame = true) {
  const routeOptions = { url, config: { keepsUsersApart: true, keyInFirstFrame } };
  return subjectOf({ routeOptions, headers: {}, ...request } as FastifyRequest);
}

test("Open Terminal's requests go to their user's replica, and only one that has shown the key can make that", () => {
  expect(subject("/api/terminals/user/input", { headers }, false)).toEqual({ keys: ADA, claims: true });
  for (const url of ["/execute", "/execute/:process_id/status"]) {
    expect(subject(url, { headers })).toEqual({ keys: ADA, claims: true });
    for (const named of [{ headers }, { query: { user_id: "ada" } }])
      expect(subject(url, { ...named, ws: true })).toEqual({ keys: ADA, claims: false });
  }
  expect(subject("/api/terminals/:id", { params: { id: "1" }, ws: true })).toEqual({ keys: ["terminal:1"] });
});
