// An `ssh` that is a ControlMaster lets other programs open channels on its connection. The usual way is one more `ssh`
// for each. But that exits with 255 for a dropped link, for any death by signal and for `exit 255` alike, and it logs in
// again by itself when the master refuses. So tagent uses the control socket's proxy mode (OpenSSH's PROTOCOL.mux, since
// 7.4), which passes on the plain channel messages of RFC 4254. Keys, login and encryption stay with the master.

import type { Socket } from "node:net";
import { MESSAGE, PACKET_BYTES, SshChannel, WINDOW_BYTES } from "./channel.ts";
import { encode, type Field, type Fields, splitMessages } from "./wire.ts";

const MUX = { hello: 1, version: 4, askForProxy: 0x1000000f, proxy: 0x8000000f };
/** Of the reasons that RFC 4254 gives for refusing a channel. */
const PROHIBITED = 1;

export type ChannelRequest = [type: string, ...fields: Field[]];

/** The server's answer to a channel that it does not open. */
export class ChannelRefusal extends Error {
  readonly isProhibited: boolean;

  constructor(reason: number, description: string) {
    super(description);
    this.isProhibited = reason === PROHIBITED;
  }
}

/** The channels of one master. */
export class Multiplexer {
  isClosed = false;
  readonly #socket: Socket;
  readonly #channels = new Map<number, SshChannel>();
  readonly #opening = new Map<number, (result: SshChannel | ChannelRefusal | undefined) => void>();
  #nextId = 0;
  #isProxy = false;

  constructor(socket: Socket) {
    this.#socket = socket;
    socket.on(
      "data",
      splitMessages((message) => this.#receive(message)),
    );
    socket.on("error", () => {}).on("close", () => this.close());
    socket.write(encode(encode(MUX.hello, MUX.version), encode(MUX.askForProxy, 0)));
  }

  /** Undefined if the connection has ended. `adopt` gets the channel before any of its data, which may follow at once. */
  async open<Opened>(
    [type, ...fields]: ChannelRequest,
    adopt: (channel: SshChannel) => Opened,
  ): Promise<Opened | ChannelRefusal | undefined> {
    if (this.isClosed) return undefined;
    const id = this.#nextId++;
    this.#send(MESSAGE.open, type, id, WINDOW_BYTES, PACKET_BYTES, ...fields);
    return new Promise((resolve) =>
      this.#opening.set(id, (result) => resolve(result instanceof SshChannel ? adopt(result) : result)),
    );
  }

  close(): void {
    if (this.isClosed) return;
    this.isClosed = true;
    this.#socket.destroy();
    for (const channel of this.#channels.values()) channel.close();
    for (const resolve of this.#opening.values()) resolve(undefined);
  }

  /** In proxy mode, a message begins with the length of its padding, which is always 0. */
  #send(type: number, ...fields: Field[]): void {
    if (!this.isClosed) this.#socket.write(encode(Buffer.concat([Buffer.of(0, type), encode(...fields)])));
  }

  #receive(message: Fields): void {
    try {
      if (this.#isProxy) this.#route(message);
      else this.#greet(message.number());
    } catch (error) {
      // A server that sends nonsense must not take the sidecar down.
      if (!(error instanceof RangeError)) throw error;
      this.close();
    }
  }

  #greet(type: number): void {
    if (type === MUX.proxy) this.#isProxy = true;
    else if (type !== MUX.hello) this.close();
  }

  #route(message: Fields): void {
    message.byte();
    const [type, id] = [message.byte(), message.number()];
    if (type === MESSAGE.opened) {
      const [farId, room, packetBytes] = [message.number(), message.number(), message.number()];
      const channel = new SshChannel((kind, ...fields) => this.#send(kind, farId, ...fields), room, packetBytes);
      this.#channels.set(id, channel);
      this.#settle(id, channel);
    } else if (type === MESSAGE.refused) this.#settle(id, new ChannelRefusal(message.number(), message.text()));
    else this.#channels.get(id)?.receive(type, message);
    if (type === MESSAGE.close) this.#channels.delete(id);
  }

  #settle(id: number, result: SshChannel | ChannelRefusal): void {
    this.#opening.get(id)?.(result);
    this.#opening.delete(id);
  }
}
