import type { FastifyInstance } from "fastify";
import { archiveRoutes } from "./api/archive.ts";
import { attachRoutes } from "./api/attach.ts";
import { captureRoutes } from "./api/captures.ts";
import { eventRoutes } from "./api/events.ts";
import { operationRoutes } from "./api/routes.ts";
import { workCopyRoutes } from "./api/work-copy-routes.ts";
import { chatRoutes } from "./chat/routes.ts";
import { sharedExecuteRoutes } from "./compat/execute.ts";
import { sandboxRoutes } from "./compat/sandbox/routes.ts";
import { sessionExecuteRoutes } from "./compat/session-execute/routes.ts";
import { mcpRoutes } from "./mcp/routes.ts";
import { pageRoutes } from "./page/routes.ts";
import type { Services } from "./services.ts";

/** A family of routes. It has a Fastify scope of its own, so its hooks, parsers and error shapes stay inside it. */
export type Routes = (app: FastifyInstance, services: Services) => void | Promise<void>;

/** Every server has all the families, so each loads its heavy modules only on first use. */
export const FAMILIES: readonly Routes[] = [
  operationRoutes,
  archiveRoutes,
  workCopyRoutes,
  captureRoutes,
  eventRoutes,
  attachRoutes,
  pageRoutes,
  sandboxRoutes,
  sessionExecuteRoutes,
  sharedExecuteRoutes,
  chatRoutes,
  mcpRoutes,
];
