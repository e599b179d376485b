import { onTestFinished } from "vitest";
import { IMAGES } from "../services/docker.ts";
import { startSshd } from "../services/sshd.ts";

/**
 * The providers whose terminals outlive the sidecar, by the project that tests them. `open` gives the fields that make
 * `pty/start` use the place, and what the caller needs in its environment for that.
 */
export const SURVIVING = {
  host: [
    { kind: "local", open: async () => ({ fields: {}, env: {} }) },
    {
      kind: "ssh",
      async open() {
        const box = await startSshd();
        onTestFinished(box.stop);
        return { fields: { ssh: "box" }, env: { TAGENT_SSH_COMMAND: `ssh -F '${box.config}'` } };
      },
    },
  ],
  container: [{ kind: "docker", open: async () => ({ fields: { image: IMAGES.tools }, env: {} }) }],
};
