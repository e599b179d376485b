import { TagentError } from "../protocol/errors.ts";

export function missingDirectory(cwd: string, place: string): TagentError {
  const message = `Failed to spawn PTY: ${cwd} is not a directory that can be entered ${place}`;
  return new TagentError("spawn_failed", message, "Create it, or name another with --cwd.");
}

export function missingProgram(name: string, place: string): TagentError {
  const message = `Failed to spawn PTY: ${name} was not found or is not executable ${place}`;
  const hint = /\s/.test(name)
    ? "--shell takes one executable; put a program with arguments after `--`."
    : "Check the name, give its full path, or install it.";
  return new TagentError("spawn_failed", message, hint);
}
