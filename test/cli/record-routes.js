// Preloaded into a server, this appends each route's method, path and handler to the file ROUTES_FILE.
import { subscribe } from "node:diagnostics_channel";
import { appendFileSync } from "node:fs";

subscribe("fastify.initialization", ({ fastify }) => {
  fastify.addHook("onRoute", ({ method, url, handler }) => {
    for (const one of [method].flat()) appendFileSync(process.env.ROUTES_FILE, `${one} ${url} ${handler.name}\n`);
  });
});
