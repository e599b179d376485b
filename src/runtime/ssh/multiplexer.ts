// An `ssh` that is a ControlMaster lets other programs open channels on its connection. The usual way is one more `ssh`
// for each. But that exits with 255 for a dropped link, for any death by signal and for `exit 255` alike, and it logs in
// again by itself when the master refuses. So tagent uses the control socket's proxy mode (OpenSSH's PROTOCOL.mux, since
// 7.4), which passes on the plain channel messages of RFC 4254. Keys, login and encryption stay with the master.
//
// A channel that must outlive the sidecar has a socket to itself, which the standby holds. The heir goes on reading where
// its predecessor died. That may be in the middle of a message, so it looks for the next that bears one of the socket's numbers.
//
// OpenSSH's master exits when a socket closes on which the server has ever refused a channel. So whatever may be refused
// is asked for on a socket that lasts as long as the connection.

import { randomInt } from "node:crypto";
import { connect, Socket } from "node:net";
import { Intake } from "../../pty/intake.ts";
import { MESSAGE, PACKET_BYTES, SshChannel, WINDOW_BYTES } from "./channel.ts";
import { encode, type Field, type Fields, Messages } from "./wire.ts";

const MUX = { hello: 1, version: 4, askForProxy: 0x1000000f, proxy: 0x8000000f };
/** Of the reasons that RFC 4254 gives for refusing a channel. */
const PROHIBITED = 1;
/** OpenSSH has room for 2 MiB of input, and makes more once its program has read 96 KiB. */
const ASSUMED_ROOM_BYTES = WINDOW_BYTES / 4;

export type ChannelRequest = [type: string, ...fields: Field[]];

/** The server's answer to a channel that it does not open. */
export class ChannelRefusal extends Error {
  readonly isProhibited: boolean;

  constructor(reason: number, description: string) {
    super(description);
    this.isProhibited = reason === PROHIBITED;
  }
}

/** Says where an open channel is to be found. */
export interface ChannelAddress {
  fd: number;
  id: number;
  farId: number;
  packetBytes: number;
}

const isOfChannel = (type: number): boolean => type >= MESSAGE.opened && type <= MESSAGE.failure;

/** The channels on one connection to a master's control socket. */
export class Multiplexer {
  isClosed = false;
  hasBeenRefused = false;
  /** Told whether output has been read that no channel has got yet. */
  onReading: ((isReading: boolean) => void) | undefined;
  /** Called after the messages of each read. */
  onRead: (() => void) | undefined;
  readonly #intake: Intake;
  readonly #messages = new Messages((message) => this.#receive(message));
  #first: Omit<ChannelAddress, "fd"> | undefined;
  readonly #channels = new Map<number, SshChannel>();
  readonly #opening = new Map<number, (result: SshChannel | ChannelRefusal | undefined) => void>();
  /** The upper half of its channels' numbers. It is random, so that output is not mistaken for the start of a message. */
  #series = randomInt(1, 2 ** 15);
  #isProxy = false;
  #isFrozen = false;

  private constructor(open: (options: object) => Socket) {
    this.#intake = new Intake(open, {
      reading: (isReading) => {
        if (this.#isFrozen) this.freeze(true);
        this.onReading?.(isReading || this.#messages.isHolding);
      },
      data: (chunk) => {
        this.#messages.push(chunk);
        this.onRead?.();
      },
      closed: () => this.#onClose(),
    });
  }

  static connect(path: string): Multiplexer {
    const multiplexer = new Multiplexer((options) => connect({ path, ...options }));
    multiplexer.#intake.socket.write(encode(encode(MUX.hello, MUX.version), encode(MUX.askForProxy, 0)));
    return multiplexer;
  }

  /** Goes on with the first channel of an earlier sidecar's socket. */
  static inherit({ fd, ...address }: ChannelAddress): [Multiplexer, SshChannel] {
    const multiplexer = new Multiplexer((options) => new Socket({ fd, ...options }));
    const series = address.id >> 16;
    multiplexer.#isProxy = true;
    multiplexer.#series = series;
    multiplexer.#messages.resume(
      (bytes) =>
        bytes.readUInt16BE(0) === 0 &&
        bytes[4] === 0 &&
        isOfChannel(bytes.readUInt8(5)) &&
        bytes.readUInt16BE(6) === series,
    );
    // Nobody knows how much room either side has left.
    multiplexer.#send(MESSAGE.window, address.farId, WINDOW_BYTES);
    return [multiplexer, multiplexer.#add(address, ASSUMED_ROOM_BYTES)];
  }

  /** Of its first channel. */
  get address(): ChannelAddress | undefined {
    const { fd } = this.#intake;
    return fd === undefined ? undefined : this.#first && { fd, ...this.#first };
  }

  /** Reading stops between two messages. So that such a point comes even in a flood, the server gets no more room. */
  freeze(isFrozen: boolean): void {
    this.#isFrozen = isFrozen;
    this.#intake.setPaused("handover", isFrozen && !this.#messages.isHolding);
    for (const channel of this.#channels.values()) isFrozen ? channel.pause() : channel.resume();
  }

  /** Undefined if the connection has ended. `adopt` gets the channel before any of its data, which may follow at once. */
  async open<Opened>(
    [type, ...fields]: ChannelRequest,
    adopt: (channel: SshChannel) => Opened,
  ): Promise<Opened | ChannelRefusal | undefined> {
    if (this.isClosed) return undefined;
    let id: number;
    do id = (this.#series << 16) + randomInt(2 ** 16);
    while (this.#channels.has(id) || this.#opening.has(id));
    this.#send(MESSAGE.open, type, id, WINDOW_BYTES, PACKET_BYTES, ...fields);
    return new Promise((resolve) =>
      this.#opening.set(id, (result) => resolve(result instanceof SshChannel ? adopt(result) : result)),
    );
  }

  close(): void {
    this.#intake.close();
  }

  #onClose(): void {
    this.isClosed = true;
    for (const channel of this.#channels.values()) channel.close();
    for (const resolve of this.#opening.values()) resolve(undefined);
  }

  /** In proxy mode, a message begins with the length of its padding, which is always 0. */
  #send(type: number, ...fields: Field[]): void {
    if (!this.isClosed) this.#intake.socket.write(encode(Buffer.concat([Buffer.of(0, type), encode(...fields)])));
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
      this.#settle(id, this.#add({ id, farId, packetBytes }, room));
    } else if (type === MESSAGE.refused) this.#settle(id, new ChannelRefusal(message.number(), message.text()));
    else this.#channels.get(id)?.receive(type, message);
    if (type === MESSAGE.close) this.#channels.delete(id);
  }

  #add(address: Omit<ChannelAddress, "fd">, room: number): SshChannel {
    const { id, farId, packetBytes } = address;
    const channel = new SshChannel((kind, ...fields) => this.#send(kind, farId, ...fields), room, packetBytes);
    this.#channels.set(id, channel);
    this.#first ??= address;
    return channel;
  }

  #settle(id: number, result: SshChannel | ChannelRefusal): void {
    this.hasBeenRefused ||= result instanceof ChannelRefusal;
    this.#opening.get(id)?.(result);
    this.#opening.delete(id);
  }
}
