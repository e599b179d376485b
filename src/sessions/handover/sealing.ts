// What the next sidecar needs includes the nonces of marks and the secrets to blank out. Neither may lie on disk for a
// child to find. So it is all encrypted, with a key that exists only in the memory of the sidecar and its standby.
import { createCipheriv, createDecipheriv, randomBytes } from "node:crypto";
import { deserialize } from "node:v8";
import { attempt } from "../../protocol/attempt.ts";
import { HANDOVER_VERSION } from "../../protocol/handover.ts";

const CIPHER = "aes-256-gcm";
const BYTES = { key: 32, iv: 12, tag: 16 };

export function newKey(): Buffer {
  return randomBytes(BYTES.key);
}

/** Encrypts `serialized`. That comes from `v8.serialize`, which preserves objects that are shared within the state. */
export function seal(key: Buffer, serialized: Buffer): Buffer {
  const iv = randomBytes(BYTES.iv);
  const cipher = createCipheriv(CIPHER, key, iv);
  const body = [cipher.update(serialized), cipher.final()];
  return Buffer.concat([Buffer.of(HANDOVER_VERSION), iv, cipher.getAuthTag(), ...body]);
}

/** Decrypts what `seal` made. Undefined if it is damaged, of another version, or was sealed with another key. */
export function unseal<Content>(key: Buffer, sealed: Buffer): Content | undefined {
  if (sealed[0] !== HANDOVER_VERSION) return undefined;
  const [tagAt, bodyAt] = [1 + BYTES.iv, 1 + BYTES.iv + BYTES.tag];
  return attempt(() => {
    const cipher = createDecipheriv(CIPHER, key, sealed.subarray(1, tagAt)).setAuthTag(sealed.subarray(tagAt, bodyAt));
    return deserialize(Buffer.concat([cipher.update(sealed.subarray(bodyAt)), cipher.final()])) as Content;
  });
}
