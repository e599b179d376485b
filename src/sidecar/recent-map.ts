/** A map that keeps only the entries that were set last. Setting a key again makes it the newest. */
export class RecentMap<Key, Value> extends Map<Key, Value> {
  readonly #limit: number;
  readonly #onEvict: ((key: Key, value: Value) => void) | undefined;

  constructor(limit: number, onEvict?: (key: Key, value: Value) => void) {
    super();
    this.#limit = limit;
    this.#onEvict = onEvict;
  }

  override set(key: Key, value: Value): this {
    this.delete(key);
    super.set(key, value);
    const [oldest] = this;
    if (oldest && this.size > this.#limit) {
      this.#onEvict?.(...oldest);
      this.delete(oldest[0]);
    }
    return this;
  }
}
