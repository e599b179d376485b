import { createHash } from "node:crypto";
import { resolve } from "node:path/posix";
import type { FastifyReply, FastifyRequest } from "fastify";
import { LRUCache } from "lru-cache";
import { Files } from "../../../files/files.ts";
import { TagentError } from "../../../protocol/errors.ts";
import { LIMITS } from "../../../protocol/limits.ts";
import { type Accounts, GUESSED_NAMES, HOMES } from "../../../runtime/local/accounts.ts";
import type { Runtime } from "../../../runtime/runtime.ts";
import type { OpenTerminalSettings } from "../../../settings/open-terminal.ts";
import { Places } from "../../places.ts";
import type { Services } from "../../services.ts";
import { Refusal } from "./errors.ts";

/** Who calls, where users are not told apart or the request names none. */
const EVERYONE = "";
const GUESSED_HOME = new RegExp(`^${HOMES}/(${GUESSED_NAMES.join("|")})(?=/|$)`);

export interface Caller {
  user: string;
  /** Makes the user's account or container if need be. */
  workspace(): Promise<Workspace>;
}

/** Where one request acts. */
export interface Workspace {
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
  readonly #settings: OpenTerminalSettings;
  readonly #places: Places;
  readonly #accounts: Accounts | undefined;
  readonly #directories = new LRUCache<string, { directory: string; usedAt: number }>({
    // With `max`, room for every entry would be allocated at the start.
    maxSize: LIMITS.sessionDirectories,
    sizeCalculation: () => 1,
  });

  private constructor(settings: OpenTerminalSettings, places: Places, accounts?: Accounts) {
    this.#settings = settings;
    this.#places = places;
    this.#accounts = accounts;
  }

  static async open(services: Services, settings: OpenTerminalSettings): Promise<Users> {
    const { runtimes, access } = services;
    // A container holds all of its user's files, so it does not expire.
    const places = new Places("open-terminal", services, { idleMs: 0 });
    if (places.isConfined) return new Users(settings, places);
    if (settings.multiUser && access.rules.noAuth) {
      const message = "multi_user is refused with --no-auth: any user's program could call as another user";
      throw new TagentError("invalid_settings", message, "Use a key.");
    }
    const accounts = settings.multiUser ? await runtimes.accounts(settings.userPrefix) : undefined;
    return new Users(settings, places, accounts);
  }

  get areApart(): boolean {
    return this.#places.isConfined || this.#accounts !== undefined;
  }

  callerOf(request: FastifyRequest, reply: FastifyReply): Caller {
    const user = this.areApart ? String(request.headers["x-user-id"] ?? EVERYONE) : EVERYONE;
    if (user.length > LIMITS.userIdLength) {
      throw new Refusal(400, `X-User-Id may have at most ${LIMITS.userIdLength} characters`);
    }
    const session = request.headers["x-session-id"];
    const key = session && createHash("sha256").update(`${user}\n${session}`).digest("base64");
    if (user === EVERYONE && this.#accounts) {
      throw new Refusal(403, "This server has several users, so a request needs an X-User-Id header");
    }
    return { user, workspace: async () => this.#workspace(await this.#runtime(user, reply), key) };
  }

  async #runtime(user: string, reply: FastifyReply): Promise<Runtime> {
    if (this.#accounts) return this.#accounts.get(user);
    const { runtime, release } = await this.#places.hold(user);
    if (reply.raw.closed) release();
    else reply.raw.once("close", release);
    return runtime;
  }

  #workspace(runtime: Runtime, key: string | undefined): Workspace {
    const home = runtime.cwd;
    const isAccount = runtime.record.account !== undefined;
    const hidden = (path: string): boolean => path.startsWith(`${HOMES}/`) && !`${path}/`.startsWith(`${home}/`);
    const cwd = (key && this.#recall(key)) || home;
    return {
      runtime,
      home,
      cwd,
      files: new Files(runtime, isAccount ? { hidden } : {}),
      absolute: (path) => (isAccount ? resolve(cwd, path).replace(GUESSED_HOME, home) : resolve(cwd, path)),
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
