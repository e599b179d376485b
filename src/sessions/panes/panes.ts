import type { Input } from "../../protocol/operations.ts";
import { isNamed, type Party } from "../../protocol/party.ts";
import type { Registry, SessionOptions } from "../registry.ts";
import { Pane } from "./pane.ts";

/** The table of panes. A pane is stopped when its shell exits, since nobody comes back for its screen. */
export class Panes {
  readonly #registry: Registry;
  readonly #panes = new Map<string, Pane>();
  readonly #starting = new Set<{ party: Party }>();

  constructor(registry: Registry) {
    this.#registry = registry;
  }

  /** Oldest first. */
  list(named: Partial<Party>): Pane[] {
    const isLive = ({ session }: Pane): boolean => this.#registry.find(session.id) === session;
    return [...this.#panes.values()].filter((pane) => isLive(pane) && isNamed(pane.party, named));
  }

  find(id: string | undefined, named: Partial<Party>): Pane | undefined {
    return this.list(named).find(({ session }) => session.id === id);
  }

  /** The number of panes, including those that are still starting. */
  count(named: Partial<Party>): number {
    return this.list(named).length + [...this.#starting].filter(({ party }) => isNamed(party, named)).length;
  }

  /** The pane on the person's screen; else the connected one that they used last; else one that may yet be resumed. */
  current(party: Party): Pane | undefined {
    return this.list(party).sort(Pane.byPresence).at(-1);
  }

  async open(party: Party, request: Input<"pty/start">, options: SessionOptions): Promise<Pane> {
    const start = { party };
    this.#starting.add(start);
    try {
      // A person sits at this terminal, so their pagers stay on.
      const session = await this.#registry.start({ ...request, pager: true }, { ...options, awaitReady: false });
      const stop = (): void => void this.#registry.close(session).catch(() => {});
      const pane = new Pane(session, party, stop);
      this.#panes.set(session.id, pane);
      const { terminal } = session;
      void terminal.bell
        .until(() => terminal.exitCode !== undefined, Number.POSITIVE_INFINITY)
        .then(() => {
          this.#panes.delete(session.id);
          pane.close();
          stop();
        });
      return pane;
    } finally {
      this.#starting.delete(start);
    }
  }
}
