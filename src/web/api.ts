import type { ChatFailure } from "../protocol/chat.ts";
import { type ErrorReply, TagentError } from "../protocol/errors.ts";
import type { Call } from "../protocol/operations.ts";
import { PAGE_ROUTES, PROOF_HEADER } from "../protocol/page.ts";

const PROOF_KEY = "tagent.proof.v1";

interface RequestOptions {
  method?: "GET" | "POST" | "DELETE";
  body?: object;
  signal?: AbortSignal;
}

/** Resolves when a successful response begins. For any other response, throws the error that it carries. */
export async function request(path: string, { method = "POST", body, signal }: RequestOptions = {}): Promise<Response> {
  const headers = { [PROOF_HEADER]: proof(), ...(body && { "content-type": "application/json" }) };
  const response = await fetch(addressOf(path), { method, headers, body: JSON.stringify(body), signal }).catch(() => {
    if (signal?.reason?.name !== "TimeoutError") signal?.throwIfAborted();
    const hint = "If it was stopped, `tagent ui` starts it again.";
    throw new TagentError("server_unavailable", "The server does not answer", hint);
  });
  if (response.ok) return response;
  const failure: Partial<ErrorReply & ChatFailure> = await response.json().catch(() => ({}));
  const message = failure.details ?? failure.error ?? `The server answered with HTTP ${response.status}`;
  // A reverse proxy answers with these statuses when the server is away.
  const code =
    failure.code ?? ([502, 503, 504].includes(response.status) && !failure.error ? "server_unavailable" : "internal");
  throw new TagentError(code, message, failure.hint ?? "");
}

export async function fetchJson<Reply>(path: string, options?: RequestOptions): Promise<Reply> {
  return (await request(path, options)).json();
}

export const call: Call = (name, input, options) => fetchJson(`/v1/${name}`, { body: input, signal: options?.signal });

export function openSocket(path: string): WebSocket {
  return new WebSocket(addressOf(path).replace(/^http/, "ws"), `${PROOF_HEADER}.${proof()}`);
}

export async function signIn(credential: { code: string } | { key: string }): Promise<void> {
  localStorage.setItem(PROOF_KEY, (await fetchJson<{ proof: string }>(PAGE_ROUTES.signIn, { body: credential })).proof);
}

export async function signOut(): Promise<void> {
  await request(PAGE_ROUTES.signOut).finally(() => localStorage.removeItem(PROOF_KEY));
}

/** Calls `listener` when another tab signs in. Returns a function that stops listening. */
export function onSignInElsewhere(listener: () => void): () => void {
  const check = ({ key, newValue }: StorageEvent): void => {
    if (key === PROOF_KEY && newValue) listener();
  };
  addEventListener("storage", check);
  return () => removeEventListener("storage", check);
}

/** Whether this browser has a proof of sign-in. Always false on a server that asks for no key. */
export function hasSignedIn(): boolean {
  return proof() !== "";
}

function proof(): string {
  return localStorage.getItem(PROOF_KEY) ?? "";
}

/** Resolves a path relative to the page, which a reverse proxy may serve below a prefix. */
function addressOf(path: string): string {
  return new URL(`.${path}`, location.href).href;
}
