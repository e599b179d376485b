#!/usr/bin/env node
// A language model for agents under test, on the port $PORT. It speaks the streaming APIs of OpenAI, Google and Anthropic.
//
// With $TOOL_CALLS, a JSON list of `[name, arguments]`, it makes those calls one by one, and writes what it has been
// shown to the file $MODEL_SAW. Otherwise it thinks for a while, and then answers slowly: at length if the last request
// was "Count to N", and else with one sentence. After "Count to N at once" the lines come in one piece, and "Make a
// file" has the agent run a command for which it must ask.
const { writeFileSync } = require("node:fs");
const { createServer } = require("node:http");
const { text: readAll } = require("node:stream/consumers");
const { setTimeout: sleep } = require("node:timers/promises");

const CALLS = JSON.parse(process.env.TOOL_CALLS ?? "null");
const THINKING_MS = 3000;
const LINE_MS = 30;
/** Half-way through a long answer it stalls, as real models do. */
const STALL_MS = 2500;

const REQUESTS = /Count to (\d+)( at once)?|Make a file|six times seven/g;
const TOUCH = { command: "touch made.txt", description: "Makes the file" };
const SHELL_TOOLS = {
  exec_command: { cmd: TOUCH.command, sandbox_permissions: "require_escalated", justification: TOUCH.description },
  run_shell_command: TOUCH,
  bash: TOUCH,
  Bash: TOUCH,
};

const textOf = (content) => (typeof content === "string" ? content : content.map(({ text = "" }) => text).join(""));

/** For each API: the tools and their results in a request, and the events of a call and of an answer in pieces. */
const APIS = {
  "/responses": {
    tools: ({ tools }) =>
      tools.flatMap((tool) => tool.tools?.map(({ name }) => ({ name, namespace: tool.name })) ?? tool),
    results: ({ input }) =>
      input.filter(({ type }) => type === "function_call_output").map(({ output }) => textOf(output)),
    call: (tool, args, id) => [
      {
        type: "response.output_item.done",
        item: { type: "function_call", ...tool, call_id: id, arguments: JSON.stringify(args) },
      },
      { type: "response.completed", response: { id } },
    ],
    answer(pieces, id) {
      const item = (text) => ({ type: "message", role: "assistant", id, content: [{ type: "output_text", text }] });
      return [
        { type: "response.output_item.added", item: item("") },
        ...pieces.map((delta) => ({ type: "response.output_text.delta", item_id: id, delta })),
        { type: "response.output_item.done", item: item(pieces.join("")) },
        { type: "response.completed", response: { id } },
      ];
    },
  },
  "/chat/completions": {
    tools: ({ tools }) => tools.map((tool) => tool.function),
    results: ({ messages }) => messages.filter(({ role }) => role === "tool").map(({ content }) => textOf(content)),
    call({ name }, args, id) {
      const call = { index: 0, id, type: "function", function: { name, arguments: JSON.stringify(args) } };
      return [{ choices: [{ index: 0, delta: { tool_calls: [call] }, finish_reason: "tool_calls" }] }];
    },
    answer: (pieces) => [
      ...pieces.map((content) => ({ choices: [{ index: 0, delta: { content } }] })),
      { choices: [{ index: 0, delta: {}, finish_reason: "stop" }] },
    ],
  },
  ":streamGenerateContent": {
    tools: ({ tools }) => tools.flatMap(({ functionDeclarations = [] }) => functionDeclarations),
    results: ({ contents }) =>
      contents.flatMap(({ parts }) => parts.flatMap((part) => Object.values(part.functionResponse?.response ?? {}))),
    // Gemini CLI adds `wait_for_previous` to every schema, and tells the model to use it.
    call: ({ name }, args) => [
      candidate({ functionCall: { name, args: { ...args, wait_for_previous: true } } }, "STOP"),
    ],
    answer: (pieces) =>
      pieces.map((text, index) => candidate({ text }, index === pieces.length - 1 ? "STOP" : undefined)),
  },
  "/messages": {
    tools: ({ tools }) => tools,
    results: ({ messages }) =>
      messages
        .flatMap(({ content }) => content)
        .filter(({ type }) => type === "tool_result")
        .map(({ content }) => textOf(content)),
    call: ({ name }, args, id) =>
      message(id, "tool_use", { type: "tool_use", id, name, input: {} }, [
        { type: "input_json_delta", partial_json: JSON.stringify(args) },
      ]),
    answer: (pieces, id) =>
      message(
        id,
        "end_turn",
        { type: "text", text: "" },
        pieces.map((text) => ({ type: "text_delta", text })),
      ),
  },
};

function candidate(part, finishReason) {
  return { candidates: [{ content: { role: "model", parts: [part] }, finishReason }] };
}

function message(id, stop_reason, content_block, deltas) {
  const usage = { input_tokens: 1, output_tokens: 1 };
  return [
    {
      type: "message_start",
      message: { id, type: "message", role: "assistant", model: "scripted", content: [], usage },
    },
    { type: "content_block_start", index: 0, content_block },
    ...deltas.map((delta) => ({ type: "content_block_delta", index: 0, delta })),
    { type: "content_block_stop", index: 0 },
    { type: "message_delta", delta: { stop_reason }, usage },
    { type: "message_stop" },
  ];
}

function nextCall(api, request, id) {
  const results = api.results(request);
  writeFileSync(process.env.MODEL_SAW, JSON.stringify({ request, results }));
  const [wanted, args] = CALLS[results.length] ?? [];
  const tool = wanted && api.tools(request).find(({ name }) => name?.endsWith(wanted));
  return tool ? api.call({ name: tool.name, namespace: tool.namespace }, args, id) : api.answer(["Finished."], id);
}

function replyTo(api, request, id) {
  const conversation = JSON.stringify(request.input ?? request.messages ?? request.contents);
  const [asked, count, atOnce] = [...conversation.matchAll(REQUESTS)].at(-1) ?? [];
  if (asked === "Make a file" && api.results(request).length === 0) {
    const shell = api.tools(request).find(({ name }) => name in SHELL_TOOLS);
    return api.call({ name: shell.name }, SHELL_TOOLS[shell.name], id);
  }
  if (!count) return api.answer(["The answer is forty-two."], id);
  const lines = Array.from({ length: count }, (_, index) => `- Item ${index + 1} of ${count}.\n`);
  return api.answer(atOnce ? [lines.join("")] : lines, id);
}

let requests = 0;
createServer(async (incoming, response) => {
  const body = await readAll(incoming);
  const path = incoming.url.replace(/\?.*/, "");
  const [, api] = Object.entries(APIS).find(([ending]) => path.endsWith(ending)) ?? [];
  if (!api || incoming.method !== "POST") return response.writeHead(404).end();
  response.writeHead(200, { "content-type": "text/event-stream" });
  const emit = (event) =>
    response.write(`${event.type ? `event: ${event.type}\n` : ""}data: ${JSON.stringify(event)}\n\n`);
  const [request, id] = [JSON.parse(body), `scripted_${++requests}`];
  // A request without tools is one on the side, such as for the conversation's title.
  if (!request.tools?.length) api.answer(["A title"], id).forEach(emit);
  else if (CALLS) nextCall(api, request, id).forEach(emit);
  else {
    const events = replyTo(api, request, id);
    for (const [index, event] of events.entries()) {
      await sleep(index === 0 ? THINKING_MS : index > 10 && index === events.length >> 1 ? STALL_MS : LINE_MS);
      emit(event);
    }
  }
  response.end();
}).listen(process.env.PORT, "127.0.0.1");
