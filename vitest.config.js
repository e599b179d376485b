import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

/** These build and install for minutes. Started last, they would leave the other workers idle. */
const LONGEST = /(server-image|install)\.test\.ts$/;

class LongestFirst extends BaseSequencer {
  async sort(files) {
    return (await super.sort(files)).sort((one, other) => LONGEST.test(other.moduleId) - LONGEST.test(one.moduleId));
  }
}

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: ["test/services/global-setup.ts"],
    // Generous on purpose: these only tell a hang from a busy machine.
    testTimeout: 90_000,
    hookTimeout: 180_000,
    sequence: { sequencer: LongestFirst },
    maxWorkers: 3,
  },
});
