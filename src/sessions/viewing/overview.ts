import type { SessionInfo } from "../../protocol/operations.ts";
import type { SessionOverview } from "../../protocol/page.ts";
import type { Session } from "../session.ts";

const SHOWN_COMMAND_LENGTH = 500;

/** A listed session, with what only the page needs. */
export function overviewOf(info: SessionInfo, session: Session | undefined): SessionOverview {
  const { active, last } = session?.commands ?? {};
  return {
    ...info,
    active_command: (info.active_command ?? active?.text)?.slice(0, SHOWN_COMMAND_LENGTH),
    state: info.state ?? "idle",
    history_version: `${last?.record?.id} ${last?.ended}`,
  };
}
