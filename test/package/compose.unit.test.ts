import { readFileSync } from "node:fs";
import { join } from "node:path";
import { loadYaml } from "@kubernetes/client-node";
import { expect, test } from "vitest";
import { ROOT } from "../support/tagent.ts";

const servicesOf = (file: string) => loadYaml(readFileSync(join(ROOT, file), "utf8")).services;

test("compose publishes Redis only together with a password", () => {
  expect(servicesOf("docker-compose.yml").redis).not.toHaveProperty("ports");
  const { redis, terminal_agent } = servicesOf("docker/publish-redis.yml");
  expect(redis.command.join(" ")).toMatch(/--requirepass \$\{REDIS_PASSWORD:\?/);
  expect(terminal_agent.environment.REDIS_URL).toContain("REDIS_PASSWORD");
});
