// SSH's encoding of values (RFC 4251, section 5), and the framing of OpenSSH's control socket.

/** A number is a uint32, and text or bytes are a string with its length in front. */
export type Field = number | boolean | string | Buffer;

/** The shortest message of a channel: its length, the padding's, its type, and the channel. */
const START_BYTES = 10;

export function encode(...fields: Field[]): Buffer {
  return Buffer.concat(
    fields.flatMap((field) => {
      if (typeof field === "boolean") return Buffer.of(Number(field));
      if (typeof field === "number") return uint32(field);
      const bytes = typeof field === "string" ? Buffer.from(field) : field;
      return [uint32(bytes.length), bytes];
    }),
  );
}

function uint32(value: number): Buffer {
  const bytes = Buffer.allocUnsafe(4);
  bytes.writeUInt32BE(value);
  return bytes;
}

/** Takes the fields of one message in order. It throws a `RangeError` past the end. */
export class Fields {
  #rest: Buffer;

  constructor(message: Buffer) {
    this.#rest = message;
  }

  byte(): number {
    return this.#take(1).readUInt8();
  }

  number(): number {
    return this.#take(4).readUInt32BE();
  }

  bytes(): Buffer {
    return this.#take(this.number());
  }

  text(): string {
    return this.bytes().toString();
  }

  #take(length: number): Buffer {
    if (length > this.#rest.length) throw new RangeError("The message is cut short");
    const taken = this.#rest.subarray(0, length);
    this.#rest = this.#rest.subarray(length);
    return taken;
  }
}

/** Cuts a stream into its messages, each of which has its length in front. */
export class Messages {
  readonly #deliver: (message: Fields) => void;
  #held: Buffer = Buffer.alloc(0);
  #isStart: ((bytes: Buffer) => boolean) | undefined;

  constructor(deliver: (message: Fields) => void) {
    this.#deliver = deliver;
  }

  get isHolding(): boolean {
    return this.#held.length > 0;
  }

  /** The stream may begin in the middle of a message. `isStart` knows the next by its first `START_BYTES`. */
  resume(isStart: (bytes: Buffer) => boolean): void {
    this.#isStart = isStart;
  }

  push(chunk: Buffer): void {
    this.#held = this.#held.length === 0 ? chunk : Buffer.concat([this.#held, chunk]);
    while (this.#isStart) {
      if (this.#held.length < START_BYTES) return;
      if (this.#isStart(this.#held)) this.#isStart = undefined;
      else this.#held = this.#held.subarray(1);
    }
    while (this.#held.length >= 4 && this.#held.length >= 4 + this.#held.readUInt32BE()) {
      const message = this.#held.subarray(4, 4 + this.#held.readUInt32BE());
      this.#held = this.#held.subarray(4 + message.length);
      this.#deliver(new Fields(message));
    }
  }
}
