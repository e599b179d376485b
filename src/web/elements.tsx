import type { ComponentChildren, JSX } from "preact";
import { useLayoutEffect, useRef, useState } from "preact/hooks";
import { messageOf, TagentError } from "../protocol/errors.ts";

const ICONS = {
  back: "m15 5-7 7 7 7",
  plus: "M12 5v14M5 12h14",
  download: "M12 4v11m-5-5 5 5 5-5M5 20h14",
  theme: "M20 14.5A8.5 8.5 0 0 1 9.5 4 8.5 8.5 0 1 0 20 14.5Z",
  leave: "M10 4H5v16h5m5-12 4 4-4 4m4-4H9",
  terminal: "m5 7 5 5-5 5m8 0h6",
  chat: "M4 5h16v11H10l-4 4v-4H4Z",
};

export function Icon({ name }: { name: keyof typeof ICONS }): JSX.Element {
  return (
    <svg class="icon" viewBox="0 0 24 24" aria-hidden="true">
      <path d={ICONS[name]} />
    </svg>
  );
}

/** An error's cause and remedy, if there is an error. */
export function Failure({ error }: { error: unknown }): JSX.Element | null {
  if (!error) return null;
  const hint = error instanceof TagentError ? error.hint : "";
  return (
    <p class="failure" role="alert">
      <strong>{messageOf(error).replace(/\.?$/, ".")}</strong>{" "}
      {hint.split("`").map((part, index) => (index % 2 === 1 ? <code key={part}>{part}</code> : part))}
    </p>
  );
}

export function Empty(props: { icon: keyof typeof ICONS; title: string; children: ComponentChildren }): JSX.Element {
  return (
    <div class="empty">
      <Icon name={props.icon} />
      <h2>{props.title}</h2>
      {props.children}
    </div>
  );
}

export function Dialog(props: { title: string; onClose(): void; children: ComponentChildren }): JSX.Element {
  const dialog = useRef<HTMLDialogElement>(null);
  useLayoutEffect(() => {
    const element = dialog.current;
    element?.showModal();
    // Closing the dialog, unlike removing it, gives the focus back to the element that opened it.
    return () => element?.close();
  }, []);
  return (
    <dialog ref={dialog} aria-label={props.title} onClose={props.onClose}>
      <h2>{props.title}</h2>
      {props.children}
    </dialog>
  );
}

/** A button that asks before it does what cannot be undone. */
export function ConfirmButton(props: {
  label: string;
  question: string;
  consequence: string;
  disabled?: boolean;
  onConfirm(): void;
}): JSX.Element {
  const [isAsking, setAsking] = useState(false);
  const confirm = (): void => {
    setAsking(false);
    props.onConfirm();
  };
  return (
    <>
      <button type="button" disabled={props.disabled} onClick={() => setAsking(true)}>
        {props.label}
      </button>
      {isAsking && (
        <Dialog title={props.question} onClose={() => setAsking(false)}>
          <p class="muted">{props.consequence}</p>
          <div class="actions">
            <button type="button" onClick={() => setAsking(false)}>
              Cancel
            </button>
            <button type="button" class="danger" onClick={confirm}>
              {props.label}
            </button>
          </div>
        </Dialog>
      )}
    </>
  );
}
