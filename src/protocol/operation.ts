// How an operation is declared, and the fields that the inputs of several share.
import { z } from "zod";
import { LIMITS, MIB } from "./limits.ts";
import { RUNTIME_KINDS } from "./terminal.ts";

export interface Operation<Input extends z.ZodRawShape, Reply extends z.ZodType> {
  summary: string;
  input: z.ZodObject<Input, z.core.$strict>;
  reply: Reply;
}

export function operation<Input extends z.ZodRawShape, Reply extends z.ZodType>(
  summary: string,
  input: Input,
  reply: Reply,
): Operation<Input, Reply> {
  return { summary, input: z.strictObject(input), reply };
}

export const word = z.string().refine((value) => !value.includes("\0"), "must not contain a NUL character");
export const text = z.string().refine((value) => Buffer.byteLength(value) <= LIMITS.textBytes, {
  error: `must be at most ${LIMITS.textBytes / MIB} MiB; put more in a file`,
});
export const environment = z.record(z.string().regex(/^[^=\0]+$/), word);
const containerSettings = z.object({
  mounts: z
    .array(z.strictObject({ source: word.min(1), target: word.startsWith("/"), read_only: z.boolean().optional() }))
    .optional()
    .describe("A source that begins with / is a path on the engine's host; any other names a volume"),
  network: word.optional(),
  memory: z
    .int()
    .min(6 * MIB, "must be at least 6 MiB")
    .optional()
    .describe("Bytes"),
  cpus: z.number().min(0.01).optional(),
  pids_limit: z.int().min(16).optional(),
  user: word.optional(),
  oci_runtime: word.min(1).optional().describe("Docker's `--runtime`, or the pod's `runtimeClassName`"),
  git_name: word.optional(),
  git_email: word.optional(),
});
export type ContainerSettings = z.output<typeof containerSettings>;
export const CONTAINER_SETTINGS = containerSettings.keyof().options;

/** What says where a new place is, and what it is like. */
export const newContainer = z.object({
  runtime: z.enum(RUNTIME_KINDS).optional(),
  image: word.min(1).optional(),
  env: environment.optional().describe("Extra environment variables"),
  caller_env: environment.optional().describe("Stands in for the server's environment"),
  caller_cwd: word.optional().describe("Stands in for the server's directory"),
  ...containerSettings.shape,
});

/** The name of a new box or checkpoint. */
export const boxName = z
  .string()
  .regex(/^[\p{L}\p{N}_][\p{L}\p{M}\p{N}_.-]*$/u, "must be letters, digits, _, . and -, and not begin with . or -")
  .max(LIMITS.nameLength);
