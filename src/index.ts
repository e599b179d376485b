/// <reference types="node" preserve="true" />
/// <reference lib="esnext.disposable" preserve="true" />
// The package's main export. Importing it starts nothing.
export { ChatAgent, type ChatAgentOptions, type SendOptions } from "./agent/chat-agent.ts";
export { Action } from "./agent/library/action.ts";
export { MainHandler } from "./agent/library/main-handler.ts";
export { OpenAIAdapter } from "./agent/library/openai-adapter.ts";
export { OpenAIMessageHandler } from "./agent/library/openai-message-handler.ts";
export { defineTool, type Tool } from "./agent/tool.ts";
export { terminalTools } from "./agent/tools/offer.ts";
export type { Box } from "./client/box.ts";
export { type BoxOptions, type Client, type ConnectOptions, connect, type StartOptions } from "./client/client.ts";
export type { Terminal } from "./client/terminal.ts";
export type { CopyResult } from "./files/copy/outcome.ts";
export type { Applied } from "./files/work-copy/apply.ts";
export type { BoxInfo, ChangedFile } from "./protocol/box-operations.ts";
export type { AgentEvent, AgentReply } from "./protocol/chat.ts";
export { type ErrorCode, TagentError } from "./protocol/errors.ts";
export type { TerminalEvent } from "./protocol/events.ts";
export type { CommandInfo, SessionInfo, StepReply } from "./protocol/replies.ts";
