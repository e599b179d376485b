// A web app in front of `tagent serve`. It keeps the key, and decides which session and user a request is for.
//
//   TAGENT_API_KEY=… node examples/execute/app.js
//
// It has one user and no sign-in, so it serves only this machine, at the unguessable link that it prints.
import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";
import { pipeline } from "node:stream/promises";

const { TAGENT_URL = "http://127.0.0.1:3000", TAGENT_API_KEY } = process.env;
const user = { id: "demo", email: "demo@example.com" };
const secret = `/${randomUUID()}/`;

function tagent(path, { headers, ...options } = {}) {
  return fetch(TAGENT_URL + path, { ...options, headers: { ...headers, authorization: `Bearer ${TAGENT_API_KEY}` } });
}

const { sessionId, message } = await (await tagent("/terminal/session")).json();
if (!sessionId) throw new Error(message);

async function answer(request, signal) {
  const route = request.url.startsWith(secret) ? request.url.slice(secret.length) : undefined;
  if (route === "") {
    const page = readFileSync(new URL("index.html", import.meta.url));
    return new Response(page, { headers: { "content-type": "text/html" } });
  }
  if (route === "stdout" || route === "stderr") {
    const headers = { "last-event-id": request.headers["last-event-id"] ?? "" };
    return tagent(`/terminal/listen/${route}/${sessionId}`, { headers, signal });
  }
  if (route !== "execute") return new Response("Not found", { status: 404 });
  const body = JSON.stringify({ command: (await json(request)).command, sessionId, user });
  return tagent("/execute", { method: "POST", headers: { "content-type": "application/json" }, body, signal });
}

const server = createServer(async (request, response) => {
  const gone = new AbortController();
  response.on("close", () => gone.abort());
  try {
    const { status, headers, body } = await answer(request, gone.signal);
    await pipeline(body ?? [], response.writeHead(status, { "content-type": headers.get("content-type") ?? "" }));
  } catch {
    response.destroy();
  }
});
server.listen(0, "127.0.0.1", () => console.log(`http://127.0.0.1:${server.address().port}${secret}`));
