import type { ApprovalsReply, PendingCall } from "../../protocol/chat.ts";
import { fetchJson } from "../api.ts";
import { useLoaded } from "../hooks.ts";

const APPROVALS_EVERY_MS = 1500;

/** The calls that wait for a person, in any conversation. */
export function useApprovals(): PendingCall[] {
  const { value, error } = useLoaded(
    (signal) => fetchJson<ApprovalsReply>("/v1/chat/approvals", { method: "GET", signal }),
    [],
    APPROVALS_EVERY_MS,
  );
  return (!error && value?.approvals) || [];
}
