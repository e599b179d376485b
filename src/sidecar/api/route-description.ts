import type { z } from "zod";

/** A native route that is no operation, as `/v1/openapi.json` lists it. */
export interface RouteDescription {
  method: "get" | "post" | "put" | "delete";
  /** Parameters stand in braces. */
  path: string;
  summary: string;
  query?: z.ZodObject;
  /** The schema of a JSON body, or the media type of any other. */
  body?: z.ZodType | string;
  /** The media types of its reply. Default: JSON. */
  sends?: readonly string[];
}
