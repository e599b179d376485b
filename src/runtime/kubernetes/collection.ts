import type { V1ObjectMeta } from "@kubernetes/client-node";
import { ClusterRefusal } from "./refusal.ts";

const PAGE_SIZE = 500;

export interface Resource {
  metadata?: V1ObjectMeta;
}

/** Makes one call below a namespace's URL. `action` completes "Cannot" in an error. */
export type Call = <Reply>(action: string, method: string, path: string, body?: object) => Promise<Reply>;

/** The objects of one kind in a namespace, such as its pods. */
export class Collection<Item extends Resource> {
  readonly #call: Call;
  readonly #path: string;
  readonly #noun: string;

  constructor(call: Call, path: string, noun: string) {
    this.#call = call;
    this.#path = path;
    this.#noun = noun;
  }

  create(item: Item, { dryRun = false } = {}): Promise<Item> {
    const path = `${this.#path}?fieldValidation=Strict${dryRun ? "&dryRun=All" : ""}`;
    return this.#call(`create a ${this.#noun}`, "POST", path, item);
  }

  /** Undefined if there is none of this name. */
  read(name: string): Promise<Item | undefined> {
    return this.#call<Item>(`read the ${this.#noun}`, "GET", this.#pathOf(name)).catch(unlessMissing);
  }

  /** Adds labels or annotations. Undefined if there is none of this name. */
  mark(name: string, metadata: Pick<V1ObjectMeta, "labels" | "annotations">): Promise<Item | undefined> {
    return this.#call<Item>(`change the ${this.#noun}`, "PATCH", this.#pathOf(name), { metadata }).catch(unlessMissing);
  }

  async list(labelSelector: string): Promise<Item[]> {
    type Page = { items: Item[]; metadata: { continue?: string } };
    const items: Item[] = [];
    let next = "";
    do {
      const query = new URLSearchParams({ labelSelector, limit: String(PAGE_SIZE), continue: next });
      const page = await this.#call<Page>(`list the ${this.#noun}s`, "GET", `${this.#path}?${query}`);
      items.push(...page.items);
      next = page.metadata.continue ?? "";
    } while (next);
    return items;
  }

  /**
   * Deletes this very object, and never a later one of its name. False if it was gone. With no grace period, a pod is
   * gone from the API at once, even if its node is down.
   */
  async delete(item: Resource): Promise<boolean> {
    const options = { gracePeriodSeconds: 0, preconditions: { uid: item.metadata?.uid } };
    const deleted = await this.#call(`remove the ${this.#noun}`, "DELETE", this.#pathOf(nameOf(item)), options).catch(
      (error: unknown) =>
        error instanceof ClusterRefusal && error.reason === "Conflict" ? undefined : unlessMissing(error),
    );
    return deleted !== undefined;
  }

  #pathOf(name: string): string {
    return `${this.#path}/${encodeURIComponent(name)}`;
  }
}

export function nameOf({ metadata }: Resource): string {
  return metadata?.name ?? "";
}

/** Swallows the error for a missing object. A proxy's 404 says nothing about it, so only the API server's own counts. */
export function unlessMissing(error: unknown): undefined {
  if (error instanceof ClusterRefusal && error.reason === "NotFound") return undefined;
  throw error;
}

/** Swallows the error for a right that the Role lacks. A Role need not mention volume claims. */
export function unlessForbidden(error: unknown): undefined {
  if (error instanceof ClusterRefusal && error.code === "forbidden") return undefined;
  throw error;
}
