// SSH's encoding of values (RFC 4251, section 5), and the framing of OpenSSH's control socket.

/** A number is a uint32, and text or bytes are a string with its length in front. */
export type Field = number | boolean | string | Buffer;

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

/** Gives a listener for a stream's chunks, which calls `deliver` with each whole message. */
export function splitMessages(deliver: (message: Fields) => void): (chunk: Buffer) => void {
  let held: Buffer = Buffer.alloc(0);
  return (chunk) => {
    held = held.length === 0 ? chunk : Buffer.concat([held, chunk]);
    while (held.length >= 4 && held.length >= 4 + held.readUInt32BE()) {
      const message = held.subarray(4, 4 + held.readUInt32BE());
      held = held.subarray(4 + message.length);
      deliver(new Fields(message));
    }
  };
}
