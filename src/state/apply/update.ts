/** Writes to a part of the state. Its types are all read-only, and the linter keeps this function inside `apply/`. */
export function update<Part extends object>(part: Part, fields: Partial<Part>): void {
  Object.assign(part, fields);
}
