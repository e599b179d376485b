/** What an MCP client can be offered: tagent's own tools, or those of Open Terminal. */
export const TOOL_SETS = ["terminal", "open-terminal"] as const;
export type ToolSetName = (typeof TOOL_SETS)[number];
