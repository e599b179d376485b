// A channel in the forms that the rest of tagent knows: a program on pipes, a socket, and a terminal.

import { Duplex, finished, Readable, Writable, type WritableOptions } from "node:stream";
import { type ChannelListener, checkInputRoom, type Handover, type SurvivingChannel } from "../../pty/channel.ts";
import type { RelayedProcess } from "../remote/relay.ts";
import type { SshChannel } from "./channel.ts";
import type { Multiplexer } from "./multiplexer.ts";

export function asPipes(channel: SshChannel): RelayedProcess {
  const full = new Set<Readable>();
  const output = (event: "data" | "stderr"): Readable => {
    const read = (): void => {
      full.delete(stream);
      if (full.size === 0) channel.resume();
    };
    const stream = new Readable({ read }).on("close", read);
    channel.on(event, (chunk) => {
      if (stream.destroyed || stream.push(chunk)) return;
      full.add(stream);
      channel.pause();
    });
    // A server may send its end-of-file before the last of the standard error.
    if (event === "data") channel.once("eof", () => stream.push(null));
    channel.once("close", () => stream.push(null));
    return stream;
  };

  const stdin = new Writable(inputOf(channel));
  const codeAt = (event: "exit" | "close"): Promise<number | null> =>
    new Promise((resolve) => channel.once(event, () => resolve(channel.exitCode ?? null)));
  const closed = codeAt("close");
  const exited = Promise.race([codeAt("exit"), closed]);
  return { stdin, stdout: output("data"), stderr: output("stderr"), exited, closed, close: () => channel.close() };
}

export function asSocket(channel: SshChannel): Duplex {
  const socket = new Duplex({
    ...inputOf(channel),
    read: () => channel.resume(),
    destroy(error, done): void {
      channel.close();
      done(error);
    },
  });
  let isWhole = false;
  channel.on("data", (chunk) => socket.push(chunk) || channel.pause());
  channel.once("eof", () => {
    isWhole = true;
    socket.push(null);
  });
  // What has arrived whole is still delivered.
  channel.once("close", () =>
    isWhole ? finished(socket, { writable: false }, () => socket.destroy()) : socket.destroy(),
  );
  return socket;
}

function inputOf(channel: SshChannel): Pick<WritableOptions, "writev" | "final"> {
  let onSent: (() => void) | undefined;
  const noteSent = (): void => {
    const done = onSent;
    onSent = undefined;
    done?.();
  };
  channel.on("drain", noteSent).on("close", noteSent);
  return {
    writev(chunks, done): void {
      channel.write(Buffer.concat(chunks.map(({ chunk }) => chunk)));
      if (channel.pendingBytes === 0) done();
      else onSent = done;
    },
    final(done): void {
      channel.end();
      done();
    },
  };
}

/** `lostReason` is what to say if the channel closes with no word of the program's end. */
export function asTerminal(
  [multiplexer, channel]: [Multiplexer, SshChannel],
  listener: ChannelListener,
  lostReason: string,
): SurvivingChannel {
  // The messages of one read are passed on together, since each chunk has its cost downstream.
  const output: Buffer[] = [];
  const onOutput = (chunk: Buffer): void => void output.push(chunk);
  const flush = (): void => void (output.length > 0 && listener.data(Buffer.concat(output.splice(0))));
  multiplexer.onRead = flush;
  multiplexer.onReading = listener.reading;
  const onClose = (): void => {
    flush();
    multiplexer.close();
    if (channel.exitCode === undefined) listener.lost(lostReason);
    else listener.exit(channel.exitCode);
  };
  if (channel.isClosed) setImmediate(onClose);
  channel.on("data", onOutput).on("stderr", onOutput).once("close", onClose);
  return {
    survives: true,
    pid: 0,
    get hasPendingInput(): boolean {
      return channel.pendingBytes > 0;
    },
    get handover(): Handover | undefined {
      const { address } = multiplexer;
      return address && { descriptors: [address.fd], facts: address };
    },
    freeze: (isFrozen) => multiplexer.freeze(isFrozen),
    write(data): void {
      checkInputRoom(channel.pendingBytes, data);
      channel.write(data);
    },
    discardPendingInput: () => void channel.takePending(),
    takePendingInput: () => Buffer.concat(channel.takePending()),
    resize: ({ cols, rows }) => channel.tell("window-change", cols, rows, 0, 0),
    pause: () => channel.pause(),
    resume: () => channel.resume(),
    kill(): void {
      channel.exitCode ??= null;
      channel.close();
    },
  };
}
