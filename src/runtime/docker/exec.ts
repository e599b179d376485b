import type { Socket } from "node:net";
import { type Duplex, PassThrough, type Readable, Writable } from "node:stream";
import { setTimeout as delay } from "node:timers/promises";
import type Docker from "dockerode";
import type { ShellPipes } from "../remote/shell-channel.ts";

const HEADER_BYTES = 8;
const STDERR = 2;

/** A process in a container, on pipes. `close` drops the connection, and the process runs on. */
export interface Exec extends ShellPipes {
  stderr: Readable;
  /** Waits for the outputs to close and the process to end. Null if the engine does not say how it ended. */
  exitCode(): Promise<number | null>;
  /** Lets this program end while the connection is open. */
  unref(): void;
}

export async function startExec(container: Docker.Container, options: Docker.ExecCreateOptions): Promise<Exec> {
  const exec = await container.exec({ ...options, AttachStdin: true, AttachStdout: true, AttachStderr: true });
  const socket = await exec.start({ hijack: true, stdin: true });
  const [stdout, stderr] = [new PassThrough(), new PassThrough()];
  // Ending the input half-closes the socket, and must never destroy it with output still to come.
  const stdin = new Writable({
    writev: (chunks, done) => void socket.write(Buffer.concat(chunks.map(({ chunk }) => chunk)), () => done()),
    final: (done) => void socket.end(() => done()),
  });
  const closed = demultiplex(socket, stdout, stderr);
  const exitCode = async (): Promise<number | null> => {
    await closed;
    // The engine closes the streams a moment before it records the code.
    for (let pause = 2; ; pause = Math.min(pause * 2, 500)) {
      const state = await exec.inspect().catch(() => undefined);
      if (!state?.Running) return state?.ExitCode ?? null;
      await delay(pause);
    }
  };
  const close = (): void => {
    socket.destroy();
    stdout.resume();
    stderr.resume();
  };
  return { stdin, stdout, stderr, exitCode, close, unref: () => void (socket as Partial<Socket>).unref?.() };
}

/** dockerode's own demultiplexer ignores back-pressure, so a fast program would fill the sidecar's memory. */
async function demultiplex(socket: Duplex, stdout: PassThrough, stderr: PassThrough): Promise<void> {
  let header: Buffer = Buffer.alloc(0);
  let frame = { target: stdout, left: 0 };
  try {
    for await (let chunk of socket as AsyncIterable<Buffer>) {
      while (chunk.length > 0) {
        const part = chunk.subarray(0, frame.left || HEADER_BYTES - header.length);
        chunk = chunk.subarray(part.length);
        if (frame.left > 0) {
          frame.left -= part.length;
          if (!frame.target.write(part)) await drained(frame.target);
          continue;
        }
        header = Buffer.concat([header, part]);
        if (header.length < HEADER_BYTES) continue;
        frame = { target: header[0] === STDERR ? stderr : stdout, left: header.readUInt32BE(4) };
        header = Buffer.alloc(0);
      }
    }
  } catch {
    // A broken connection ends the outputs like a closed one; the exit code tells what happened.
  }
  stdout.end();
  stderr.end();
}

function drained(stream: PassThrough): Promise<void> {
  return new Promise((resolve) => {
    const done = (): void => {
      stream.off("drain", done).off("close", done);
      resolve();
    };
    if (stream.destroyed) resolve();
    else stream.on("drain", done).on("close", done);
  });
}
