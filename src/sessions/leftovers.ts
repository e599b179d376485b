import { Ownership } from "../runtime/ownership.ts";
import type { Settings } from "../settings/settings.ts";
import { Store } from "./store.ts";

/** Whether a server that is down has left containers or sessions, which only another can end. */
export function hasLeftovers(settings: Settings): boolean {
  if (new Ownership(settings.home).engines.length > 0) return true;
  return new Store(settings).records().some(({ stopped_at }) => stopped_at === undefined);
}
