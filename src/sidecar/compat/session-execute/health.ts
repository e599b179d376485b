import { access, constants } from "node:fs/promises";
import { freemem, totalmem } from "node:os";
import { getHeapStatistics } from "node:v8";
import type { FastifyReply } from "fastify";
import { succeeds } from "../../../protocol/attempt.ts";
import type { Services } from "../../services.ts";

const MAX_MEMORY_SHARE = 0.8;

/** `database` is the state directory, and `cache` is Redis if there is one. */
export async function reportHealth(reply: FastifyReply, { settings, cluster }: Services): Promise<FastifyReply> {
  const heap = getHeapStatistics();
  const checks = Object.entries({
    database: await succeeds(access(settings.home, constants.W_OK)),
    cache: (await cluster?.isHealthy()) ?? true,
    // Checked only on Linux, since other systems do not count reclaimable cache as free memory.
    systemMemory: process.platform !== "linux" || 1 - freemem() / totalmem() <= MAX_MEMORY_SHARE,
    processMemory: heap.used_heap_size / heap.heap_size_limit <= MAX_MEMORY_SHARE,
    http: true,
  });
  const report = Object.fromEntries(checks.map(([name, passed]) => [name, passed ? "healthy" : "unhealthy"]));
  return reply.code(checks.every(([, passed]) => passed) ? 200 : 500).send(report);
}
