import { createInterface } from "node:readline";
import { Readable } from "node:stream";
import { call } from "../../services/model.ts";

export const execute = (command) => call(["executeCommand", { command }]);
export function chatWith(user) {
  const json = async (path, init?) => {
    const response = await user.fetch(path, init);
    return { status: response.status, ...(await response.json()) };
  };
  const message = (fields = {}) => json("/message", { json: { message: "go", ...fields } });
  const stream = async (fields, signal?) => {
    const { body } = await user.fetch("/message", { json: { message: "go", stream: true, ...fields }, signal });
    const lines = createInterface({ input: Readable.fromWeb(body) }).on("error", () => {});
    const reader = lines[Symbol.asyncIterator]();
    return async (type) => {
      for (;;) {
        const event = JSON.parse((await reader.next()).value);
        if (event.type === type) return event;
      }
    };
  };
  return { json, message, stream };
}
