import { createHmac, scryptSync } from "node:crypto";

/** Signs with the server's key. What is signed for one `purpose` is worthless for another. */
export function createSigner(key: string, purpose: string): (text: string) => string {
  let secret: Buffer | undefined;
  return (text) => {
    // Stretch the key, or anyone with a signature could try keys at full speed. That is slow, so it waits for first
    // use.
    secret ??= scryptSync(key, purpose, 32);
    return createHmac("sha256", secret).update(text).digest("base64url");
  };
}
