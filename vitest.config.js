import { defineConfig } from "vitest/config";

export default defineConfig({
  test: {
    include: ["test/**/*.test.ts"],
    globalSetup: ["test/services/global-setup.ts"],
    // Generous on purpose: these only tell a hang from a busy machine.
    testTimeout: 90_000,
    hookTimeout: 180_000,
    maxWorkers: 3,
  },
});
