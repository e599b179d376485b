import type { Action } from "./action.ts";

export interface ActionHandler {
  handle(action: Action): unknown;
  /** Whether there is such an action. With this method, the model is told when it calls an unknown one. */
  has?(name: string): boolean;
}

/** Routes actions to functions by name. */
export class MainHandler implements ActionHandler {
  readonly #functions = new Map<string, (args: never) => unknown>();

  /** `run` gets the model's arguments unchecked. */
  register<Arguments = Record<string, unknown>>(name: string, run: (args: Arguments) => unknown): this {
    this.#functions.set(name, run);
    return this;
  }

  has(name: string): boolean {
    return this.#functions.has(name);
  }

  /** Resolves to the function's result. An unknown name is ignored. */
  async handle(action: Action): Promise<unknown> {
    return this.#functions.get(action.name)?.(action.arguments as never);
  }
}
