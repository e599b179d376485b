#!/usr/bin/env node
// Answers every request with the same words after a pause, in the format of OpenAI's Responses API or of Gemini's.
const { createServer } = require("node:http");

const text = "The answer is forty-two.";
const THINKING_MS = 1500;

const RESPONSES = [
  { type: "response.created", response: { id: "1" } },
  {
    type: "response.output_item.done",
    item: { type: "message", role: "assistant", id: "2", content: [{ type: "output_text", text }] },
  },
  { type: "response.completed", response: { id: "1" } },
];
const GEMINI = [{ candidates: [{ content: { role: "model", parts: [{ text }] }, finishReason: "STOP" }] }];

createServer((request, response) => {
  request.resume();
  if (request.method !== "POST") return response.writeHead(404).end();
  const events = request.url.includes("/responses") ? RESPONSES : GEMINI;
  response.writeHead(200, { "content-type": "text/event-stream" });
  setTimeout(() => response.end(events.map((event) => `data: ${JSON.stringify(event)}\n\n`).join("")), THINKING_MS);
}).listen(process.env.PORT, "127.0.0.1");
