import { TagentError } from "../../protocol/errors.ts";
import { Bell } from "../../pty/bell.ts";

/** Which person, if any, has a session's keyboard to themselves. */
export class Control {
  /** Rings when the holder changes. */
  readonly bell = new Bell();
  #holder: symbol | undefined;

  get holder(): symbol | undefined {
    return this.#holder;
  }

  get isHeld(): boolean {
    return this.#holder !== undefined;
  }

  /** Every caller's input passes here before any of it is typed. */
  admit(person?: symbol): void {
    if (this.#holder === undefined || this.#holder === person) return;
    const hint = "Nothing was typed. `wait --handed-back` returns when they are done; `screen` still works.";
    throw new TagentError("controlled", "A person has control of this session", hint);
  }

  take(person: symbol): void {
    this.admit(person);
    this.#holder = person;
    this.bell.ring();
  }

  release(person: symbol): void {
    if (this.#holder !== person) return;
    this.#holder = undefined;
    this.bell.ring();
  }
}
