import type { Reply } from "./operations.ts";

/** What a caller should know beside the address, for the command line and for models alike. */
export function forwardNotes({ port, direct, listening, shell }: Reply<"pty/forward">): string[] {
  return [
    direct && "the session runs on the server's own machine, so the port needs no forward",
    listening === false && `nothing listens on port ${port} of its loopback yet`,
    shell && "it leads to where the session was started, not into the entered shell's container or host",
  ].filter((note) => typeof note === "string");
}
