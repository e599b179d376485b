import type { FastifyInstance, FastifyReply, FastifyRequest } from "fastify";
import { z } from "zod";
import type {
  ApprovalsReply,
  ChatEvent,
  ChatFailure,
  ConversationsReply,
  MessageRequest,
} from "../../protocol/chat.ts";
import { CHAT_PAGE_ROUTES } from "../../protocol/chat-page.ts";
import { TagentError } from "../../protocol/errors.ts";
import { LIMITS } from "../../protocol/limits.ts";
import { validate } from "../api/call.ts";

import { callerGone, requestError, writeLine } from "../http.ts";
import type { Services } from "../services.ts";
import type { Chat } from "./chat.ts";

const NO_MESSAGE = "A 'message' string field is required in the request body.";

const name = z.string().min(1).max(LIMITS.conversationNameLength);
/** `sessionId` is NervShell's word for a conversation. */
const naming = z.object({ conversation: name.nullish(), sessionId: name.nullish() });
const oneConversation = z.object({ conversation: name });
const titling = z.strictObject({ conversation: name, title: z.string() });
const fromPage = z.object({
  conversation: name,
  revision: z.string().optional(),
  message: z.string().optional(),
  approval: z.boolean().default(true),
});
const answer = z.strictObject({ approved: z.boolean() });
const messageOptions = z.object({
  model: z.string().max(LIMITS.pathBytes).optional(),
  max_rounds: z.int().min(1).optional(),
  approval: z.boolean().optional(),
  stream: z.boolean().optional(),
  // Refused rather than ignored, or commands would run that the caller expects to be asked about.
  safeMode: z.literal(false, "is not supported; send `approval: true` instead").optional(),
});

const CONVERSATIONS = { summary: "List the conversations, latest first" };
const REMOVAL = { summary: "Remove a conversation with its terminals and its container", query: oneConversation };
const TITLE = { summary: "Give a conversation a title", body: titling };
const APPROVALS = { summary: "List the calls that wait for approval" };
const ANSWER = { summary: "Approve or deny a call", body: answer };

/** NervShell's three routes, and the native ones for conversations, approvals and the page. */
export function chatRoutes(app: FastifyInstance, services: Services): void {
  const pool = services.places.pool("chat");
  let loaded: Chat | undefined;
  const chat = async (): Promise<Chat> => {
    const { Chat } = await import("./chat.ts");
    loaded ??= new Chat(services, pool);
    return loaded;
  };
  services.lifecycle.add({ isIdle: () => loaded?.isIdle ?? true, end: async () => loaded?.cancelAll() });
  void app.register(async (scope) => nervShellRoutes(scope, chat));
  pageRoutes(app, chat);

  app.get("/v1/chat/conversations", { config: { openApi: CONVERSATIONS } }, async (): Promise<ConversationsReply> => {
    return { ok: true, conversations: await (await chat()).agent.conversations() };
  });
  app.delete("/v1/chat/conversations", { config: { openApi: REMOVAL } }, async (request) => {
    const { conversation } = validate(oneConversation, request.query);
    return { ok: true, deleted: await (await chat()).delete(conversation) };
  });
  app.post("/v1/chat/title", { config: { openApi: TITLE } }, async (request) => {
    const { conversation, title } = validate(titling, request.body);
    await (await chat()).agent.setTitle(conversation, title);
    return { ok: true };
  });
  app.get("/v1/chat/approvals", { config: { openApi: APPROVALS } }, async (): Promise<ApprovalsReply> => {
    // Every open page polls this route, so it must not load the agent.
    return { ok: true, approvals: loaded?.approvals.list() ?? [] };
  });
  app.post("/v1/chat/approvals/:id", { config: { openApi: ANSWER } }, async (request) => {
    const { approved } = validate(answer, request.body);
    (await chat()).approvals.answer((request.params as { id: string }).id, approved);
    return { ok: true };
  });
}

function pageRoutes(app: FastifyInstance, chat: () => Promise<Chat>): void {
  app.post(CHAT_PAGE_ROUTES.transcript, async (request) => {
    const { conversation, revision } = validate(fromPage, request.body);
    return (await chat()).transcript(conversation, revision);
  });
  app.post(CHAT_PAGE_ROUTES.send, async (request) => {
    await (await chat()).begin(validate(fromPage, request.body));
    return { ok: true };
  });
  app.post(CHAT_PAGE_ROUTES.stop, async (request) => {
    await (await chat()).stop(validate(fromPage, request.body).conversation);
    return { ok: true };
  });
}

function nervShellRoutes(app: FastifyInstance, chat: () => Promise<Chat>): void {
  // Only JSON is read. Any other body counts as none, which `/clear` allows and `/message` refuses.
  app.removeAllContentTypeParsers();
  app.addContentTypeParser("*", { parseAs: "buffer" }, (_request, _body, done) => done(null));
  app.addContentTypeParser("application/json", { parseAs: "string" }, async (_request: unknown, body: string) => {
    try {
      return body === "" ? undefined : JSON.parse(body);
    } catch {
      throw new TagentError("invalid_argument", NO_MESSAGE, "The body is not valid JSON.");
    }
  });
  app.setErrorHandler((error, _request, reply) => {
    const { status, body } = failureOf(requestError(error, reply));
    return reply.code(status).send(body);
  });

  app.post("/message", async (request, reply) => {
    const gone = callerGone(reply);
    const message = readMessage(request);
    if (message.stream) return stream(await chat(), message, reply, gone);
    return { response: (await (await chat()).send(message, { signal: gone })).response };
  });
  app.get("/history", async (request) => ({ history: await (await chat()).agent.history(conversationOf(request)) }));
  app.post("/clear", async (request, reply) => {
    await (await chat()).agent.clear(conversationOf(request), callerGone(reply));
    return { message: "Conversation history cleared." };
  });
}

function readMessage(request: FastifyRequest): MessageRequest {
  const { message } = z.object({ message: z.string().min(1) }).safeParse(request.body).data ?? {};
  if (message === undefined) throw new TagentError("invalid_argument", NO_MESSAGE, "");
  return { ...validate(messageOptions, request.body), message, conversation: conversationOf(request) };
}

function conversationOf({ query, body }: FastifyRequest): string | undefined {
  const { conversation, sessionId } = validate(naming, Object.assign({}, query, body));
  return conversation ?? sessionId ?? undefined;
}

/** Streams a message's events. A failure before the first event still gets its own HTTP status. */
async function stream(chat: Chat, message: MessageRequest, reply: FastifyReply, gone: AbortSignal): Promise<void> {
  const emit = (event: ChatEvent): void => {
    if (event.type !== "output" || reply.raw.writableLength < LIMITS.chatBacklogBytes) writeLine(reply, event);
  };
  try {
    emit({ type: "reply", ...(await chat.send(message, { signal: gone, onEvent: emit })) });
  } catch (error) {
    if (!reply.raw.headersSent) throw error;
    const failure = requestError(error, reply);
    emit({ type: "error", code: failure.code, hint: failure.hint, ...failureOf(failure).body });
  }
  reply.raw.end();
}

function failureOf({ status, message }: TagentError): { status: number; body: ChatFailure } {
  if (status < 429) return { status, body: { error: message } };
  const body = { error: "Agent encountered an error.", details: message };
  return { status: status === 429 ? 429 : 500, body };
}
