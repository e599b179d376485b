import { useEffect, useState } from "preact/hooks";
import { attempt } from "../protocol/attempt.ts";

export type PageView = "sessions" | "chat" | "sign-in";

/** The page's place, kept in the fragment as `#/<view>/<item>`. */
export interface Address {
  view: PageView;
  item: string | undefined;
}

export function linkTo(view: PageView, item?: string): string {
  return item === undefined ? `#/${view}` : `#/${view}/${encodeURIComponent(item)}`;
}

export function useAddress(): Address {
  const [hash, setHash] = useState(location.hash);
  useEffect(() => {
    const update = (): void => setHash(location.hash);
    update();
    addEventListener("hashchange", update);
    return () => removeEventListener("hashchange", update);
  }, []);
  const [, view, item] = hash.split("/");
  const decoded = item ? (attempt(() => decodeURIComponent(item)) ?? item) : undefined;
  return { view: view === "chat" || view === "sign-in" ? view : "sessions", item: decoded };
}
