import { createHash } from "node:crypto";
import { resolve } from "node:path/posix";
import type { FastifyReply } from "fastify";
import { LRUCache } from "lru-cache";
import { Files } from "../files/files.ts";
import type { Hold } from "../places/place.ts";
import type { Pool } from "../places/pool.ts";
import { TagentError } from "../protocol/errors.ts";
import { LIMITS } from "../protocol/limits.ts";
import type { Party } from "../protocol/party.ts";
import { GUESSED_NAMES, HOMES } from "../runtime/account/homes.ts";
import { isConfined } from "../runtime/kinds.ts";
import type { Runtime } from "../runtime/runtime.ts";
import type { OpenTerminalSettings } from "../settings/open-terminal.ts";
import type { Services } from "./services.ts";

const GUESSED_HOME = new RegExp(`^${HOMES}/(${GUESSED_NAMES.join("|")})(?=/|$)`);

export interface Visitor {
  /** The user and chat that own whatever the visitor starts. */
  party: Party;
  /** The visitor reaches only what belongs to the user and chat named here. Older clients name them on few routes. */
  named: Partial<Party>;
  /** The user whose limits apply. Set only where users are kept apart. */
  limitedUser: string | undefined;
  /** Opens the user's place, and makes the account or container if need be. */
  enter(): Promise<UserPlace>;
}

/** Where one request acts. */
export interface UserPlace {
  place: Hold;
  runtime: Runtime;
  files: Files;
  home: string;
  /** The directory of the request's `X-Session-Id`, else home. */
  cwd: string;
  absolute(path: string): string;
  /** Sets `cwd` for the session's later requests. */
  remember(directory: string): void;
}

/** Gives each `X-User-Id` its place: a container, an account, or the server's own. */
export class Users {
  readonly hasAccounts: boolean;
  readonly #settings: OpenTerminalSettings;
  readonly #pool: Pool;
  readonly #directories = new LRUCache<string, { directory: string; usedAt: number }>({
    // With `max`, room for every entry would be allocated at the start.
    maxSize: LIMITS.sessionDirectories,
    sizeCalculation: () => 1,
  });

  private constructor(settings: OpenTerminalSettings, pool: Pool, hasAccounts: boolean) {
    this.#settings = settings;
    this.#pool = pool;
    this.hasAccounts = hasAccounts;
  }

  static async open({ places, access }: Services, settings: OpenTerminalSettings): Promise<Users> {
    const hasAccounts = settings.multiUser && !isConfined(places.defaultKind);
    if (hasAccounts && access.rules.noAuth) {
      const message = "multi_user is refused with --no-auth: any user's program could call as another user";
      throw new TagentError("invalid_settings", message, "Use a key.");
    }
    const kind = hasAccounts ? "account" : places.defaultKind;
    if (hasAccounts) await (await places.provider(kind)).check();
    const pool = places.pool("open-terminal", { kind, defaults: { accountPrefix: settings.userPrefix } });
    return new Users(settings, pool, hasAccounts);
  }

  get areApart(): boolean {
    return this.#pool.confined || this.hasAccounts;
  }

  /** The visitor for one request. Where users are not kept apart, all share one place, with a `cwd` for each chat. */
  visitor(named: Partial<Party>, reply: FastifyReply): Visitor {
    const { user = "", chat = "" } = named;
    const limitedUser = this.areApart ? user : undefined;
    const tenant = limitedUser ?? "";
    const key = chat && createHash("sha256").update(`${tenant}\n${chat}`).digest("base64");
    return {
      party: { user, chat },
      named: this.narrow(named),
      limitedUser,
      enter: async () => this.#describe(await this.#hold(tenant, reply), key),
    };
  }

  /** What a caller may reach. Where users are kept apart, naming no user means the unnamed user, not all of them. */
  narrow({ user, chat }: Partial<Party>): Partial<Party> {
    return { user: user ?? (this.areApart ? "" : undefined), chat };
  }

  /** Holds the user's place until the reply is over. */
  async #hold(user: string, reply: FastifyReply): Promise<Hold> {
    const hold = await this.#pool.hold(user);
    const release = (): void => void hold.release().catch(() => {});
    if (reply.raw.closed) release();
    else reply.raw.once("close", release);
    return hold;
  }

  #describe(place: Hold, key: string | undefined): UserPlace {
    const { runtime } = place;
    const home = runtime.cwd;
    const hidden = (path: string): boolean => path.startsWith(`${HOMES}/`) && !`${path}/`.startsWith(`${home}/`);
    const cwd = (key && this.#recall(key)) || home;
    return {
      place,
      runtime,
      home,
      cwd,
      files: new Files(runtime, this.hasAccounts ? { hidden } : {}),
      absolute: (path) => (this.hasAccounts ? resolve(cwd, path).replace(GUESSED_HOME, home) : resolve(cwd, path)),
      remember: (directory) => void (key && this.#remember(key, directory)),
    };
  }

  #recall(key: string): string | undefined {
    const entry = this.#directories.get(key);
    if (!entry || Date.now() - entry.usedAt > this.#settings.sessionDirectoryMs) return undefined;
    this.#remember(key, entry.directory);
    return entry.directory;
  }

  #remember(key: string, directory: string): void {
    this.#directories.set(key, { directory, usedAt: Date.now() });
  }
}
