import type { JSX } from "preact";
import { useEffect, useRef } from "preact/hooks";
import { hasSignedIn, onSignInElsewhere, signIn } from "./api.ts";
import { Failure } from "./elements.tsx";
import { useAction } from "./hooks.ts";

/** Asks for the key. `linkError` is why a one-time link did not work. */
export function SignIn({ linkError, onDone }: { linkError: unknown; onDone(): void }): JSX.Element {
  const action = useAction();
  const key = useRef<HTMLInputElement>(null);
  useEffect(() => key.current?.focus(), []);
  useEffect(() => onSignInElsewhere(onDone), [onDone]);
  const submit = (event: Event): void => {
    event.preventDefault();
    action.run(() => signIn({ key: key.current?.value.trim() ?? "" }).then(onDone));
  };
  return (
    <main class="sign-in">
      <form class="card" onSubmit={submit}>
        <img src="assets/icon.svg" alt="" width="40" height="40" />
        <h1>Sign in to tagent</h1>
        {hasSignedIn() && !linkError && (
          <p role="status">Your sign-in has ended: it has expired, or the server was restarted with another key.</p>
        )}
        <p class="muted">
          Run <code>tagent ui</code> for a link that signs you in, or enter the key of <code>tagent serve</code>.
        </p>
        <Failure error={action.error ?? linkError} />
        <label>
          API key
          <input ref={key} type="password" autocomplete="current-password" required />
        </label>
        <button type="submit" class="primary" disabled={action.isBusy}>
          Sign in
        </button>
      </form>
    </main>
  );
}
