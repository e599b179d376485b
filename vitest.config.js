import { defineConfig } from "vitest/config";
import { BaseSequencer } from "vitest/node";

/** These build and install for minutes. Started last, they would leave the other workers idle. */
const LONGEST = /(server-image|install)\.packaging\.test\.ts$/;

class LongestFirst extends BaseSequencer {
  async sort(files) {
    return (await super.sort(files)).sort((one, other) => LONGEST.test(other.moduleId) - LONGEST.test(one.moduleId));
  }
}

const named = (...suffixes) => suffixes.map((suffix) => `test/**/*.${suffix}.test.ts`);
const project = (name, test) => ({ extends: true, test: { name, ...test } });
const CRASH_CONTRACT = "test/runtime/crash-contract.both.test.ts";
const withEngine = { globalSetup: ["test/services/global-setup.ts"] };
const inCluster = {
  // Of the files for any place, those that reach every part of a provider. A pod for each test of the rest takes too long.
  include: [...named("cluster"), "test/**/{provider-contract,forward,terminal,jobs,api,contract}.both.test.ts"],
  globalSetup: ["test/services/cluster-setup.ts"],
  // One at a time, since a test restarts the API server.
  maxWorkers: 1,
};
const asMacos = {
  include: [...named("macos"), "test/**/{provider-contract,files}.both.test.ts"],
  env: { TAGENT_PROBE: "off" },
};

// A file's suffix names its project. A file without one belongs to host, and `both` means host and container.
const SUITES = {
  quick: [
    // Loading the source anew for each file would take longer than most of their tests. So these cannot use vi.mock.
    project("unit", { include: named("unit"), isolate: false }),
    project("host", {
      include: ["test/**/*.test.ts"],
      exclude: [...named("unit", "long", "container", "browser", "packaging", "cluster", "macos"), CRASH_CONTRACT],
    }),
  ],
  slow: [
    project("long", { include: [...named("long"), CRASH_CONTRACT] }),
    project("container", { include: named("container", "both"), ...withEngine }),
    project("browser", { include: named("browser") }),
    project("packaging", { include: named("packaging"), ...withEngine }),
  ],
  macos: [project("macos", asMacos)],
  cluster: [project("cluster", inCluster)],
};

// Each suite has a script in package.json. A kubeconfig picks the cluster's, so that a cluster can be kept between runs.
const { TAGENT_TEST_KUBECONFIG, TAGENT_TEST_SUITE = TAGENT_TEST_KUBECONFIG ? "cluster" : "quick" } = process.env;

export default defineConfig({
  test: {
    projects: SUITES[TAGENT_TEST_SUITE],
    // Generous on purpose: these only tell a hang from a busy machine.
    testTimeout: 90_000,
    hookTimeout: 180_000,
    sequence: { sequencer: LongestFirst },
    // More than the cores, since many tests mostly wait for a shell or a container.
    maxWorkers: 4,
  },
});
