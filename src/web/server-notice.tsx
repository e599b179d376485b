import type { JSX } from "preact";
import { useState } from "preact/hooks";
import { TagentError } from "../protocol/errors.ts";
import type { SessionsReply } from "../protocol/page.ts";
import { Failure } from "./elements.tsx";

type Server = SessionsReply["server"];

/** Says that the server is away, or has been restarted since the person last saw it. */
export function ServerNotice({ server, error }: { server: Server; error: unknown }): JSX.Element | null {
  const [known, setKnown] = useState(server);
  if (!known && server) setKnown(server);
  if (error instanceof TagentError && error.code === "server_unavailable") {
    const hint = "This page keeps trying. After `server stop`, run `tagent ui`: the next server has another address.";
    return <Failure error={new TagentError(error.code, error.message, hint)} />;
  }
  if (error || !server || !known || server.started_at === known.started_at) return <Failure error={error} />;
  const isUpgraded = server.build !== known.build;
  return (
    <p class="notice" role="status">
      The server was restarted at {new Date(server.started_at).toLocaleTimeString()}
      {isUpgraded ? ", with another version of tagent." : ". This page is connected again."}
      <button type="button" onClick={() => (isUpgraded ? location.reload() : setKnown(server))}>
        {isUpgraded ? "Reload" : "Dismiss"}
      </button>
    </p>
  );
}
