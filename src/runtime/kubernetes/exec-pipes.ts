import { PassThrough, Writable } from "node:stream";
import type { ShellPipes } from "../remote/shell-channel.ts";
import type { ExecSocket } from "./exec-socket.ts";

export interface ExecPipes extends ShellPipes {
  stdout: PassThrough;
  stderr: PassThrough;
}

/** An exec's streams, with back-pressure. The caller ends the outputs, so it can first add a message of its own. */
export function pipesOf(exec: ExecSocket, filterStderr = (data: Buffer): Buffer => data): ExecPipes {
  const [stdout, stderr] = [new PassThrough(), new PassThrough()];
  const regulate = (): void => (stdout.writableNeedDrain || stderr.writableNeedDrain ? exec.pause() : exec.resume());
  const pass = (target: PassThrough, data: Buffer): void => {
    if (target.writable && !target.write(data)) regulate();
  };
  for (const output of [stdout, stderr]) output.on("drain", regulate).on("close", regulate);
  exec.listen({ stdout: (data) => pass(stdout, data), stderr: (data) => pass(stderr, filterStderr(data)) });
  const stdin = new Writable({
    writev: (chunks, done) => exec.write(Buffer.concat(chunks.map(({ chunk }) => chunk)), done),
    final: (done) => exec.endInput(done),
  });
  const close = (): void => {
    exec.close();
    stdout.resume();
    stderr.resume();
  };
  return { stdin, stdout, stderr, close };
}
