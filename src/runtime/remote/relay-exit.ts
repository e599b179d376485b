import type { OpenChannel } from "../../pty/channel.ts";
import { readProcess } from "../processes/table.ts";
import { unlessSilent } from "../silence.ts";
import type { System } from "../system.ts";

/**
 * A relay such as `docker exec` also ends when its link breaks, with an exit code of its own. So the channel's code
 * counts only once the program is known to be gone. `leader` gives the program's pid, once that is announced.
 */
export function withConfirmedExit(open: OpenChannel, system: System, leader: () => number | undefined): OpenChannel {
  return (listener) => {
    const exit = (code: number | null): void => {
      const pid = leader();
      // A channel with no process on this host, such as a pod's, has no relay that could fail. Its code is the program's.
      if (!pid || code === null || channel.pid === 0) listener.exit(code);
      else void unlessSilent(system, readProcess(system, pid)).then((found) => listener.exit(found ? null : code));
    };
    const channel = open({ ...listener, exit });
    return channel;
  };
}
