/// <reference types="node" preserve="true" />
/// <reference lib="esnext.disposable" preserve="true" />
// The package's `tagent/vitest` export. Importing it adds the matchers to vitest's `expect`.
import { expect } from "vitest";
import { MATCHERS, type TerminalMatchers } from "./testing/matchers.ts";

declare module "vitest" {
  // biome-ignore lint/suspicious/noExplicitAny: A merged interface must repeat vitest's own type parameter.
  interface Assertion<T = any> extends TerminalMatchers {}
}

expect.extend(MATCHERS);

export { test } from "./testing/fixtures.ts";
export { expect };
