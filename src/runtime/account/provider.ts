import { createHash } from "node:crypto";
import { text } from "node:stream/consumers";
import { TagentError } from "../../protocol/errors.ts";
import { SerialQueue } from "../../protocol/serial-queue.ts";
import type { RuntimeRecord } from "../kinds.ts";
import { describeHost, LocalProvider } from "../local/provider.ts";
import type { PlaceRequest, Provider, ProviderContext } from "../provider.ts";
import type { Runtime } from "../runtime.ts";
import { Account } from "./account.ts";
import { GUESSED_NAMES, HOMES } from "./homes.ts";

const UUID = /^[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}$/;

const CHECK = `
for tool in useradd groupadd getent bash; do command -v $tool >/dev/null || { echo "$tool is missing" >&2; exit 1; }; done
setpriv --reuid=0 --regid=0 --init-groups true`;

/**
 * Finds or makes the account of one owner, and prints its name and group. In a container, the homes may outlive
 * /etc/passwd. So the owner of each name is recorded beside the homes, and a uid that owns a home is never given out
 * again.
 */
const ENSURE = `set -e
owner=$1 adopts=$2 server=$3 records=${HOMES}/.tagent; shift 3
mkdir -p -m 700 $records
entry() { getent passwd "$1" | cut -d: -f"$2"; }
unused() { [ ! -e "${HOMES}/$1" ] && [ ! -L "${HOMES}/$1" ] && ! getent passwd "$1" && ! getent group "$1"; } >/dev/null
ordinary() { [ "$(entry "$1" 6)" = "${HOMES}/$1" ] && [ "$(entry "$1" 3)" -ge 1000 ] && [ "$(entry "$1" 3)" != "$server" ]; }
inherited() {
  [ "$adopts" = "$1" ] && [ "$(stat -c %a "${HOMES}/$1")" = 2770 ] && { [ -z "$(entry "$1" 1)" ] || ordinary "$1"; }
}
name=$(grep -rlxF "$owner" $records | head -n 1); name=\${name##*/}
for candidate do
  if [ -z "$name" ] && [ ! -e "$records/$candidate" ] && { unused "$candidate" || inherited "$candidate"; }; then
    (set -C; echo "$owner" > "$records/$candidate"); name=$candidate
  fi
done
[ -n "$name" ] || { echo "the names $* are taken" >&2; exit 1; }
home=${HOMES}/$name
if [ -z "$(entry "$name" 1)" ]; then
  taken=$(getent passwd | cut -d: -f3; getent group | cut -d: -f3
    for other in ${HOMES}/*; do [ "$other" = "$home" ] || stat --printf '%u\\n%g\\n' "$other" 2>/dev/null || :; done)
  number=$(stat -c %u "$home" 2>/dev/null || echo 0)
  if [ "$number" -lt 1000 ] || echo "$taken" | grep -qx "$number"; then
    number=$(printf '%s\\n' 1000 $taken | grep -Ex '[1-5]?[0-9]{4}' | sort -n | tail -n 1); number=$((number + 1))
  fi
  getent group "$name" >/dev/null || groupadd --gid "$number" "$name"
  useradd --create-home --home-dir "$home" --shell /bin/bash --uid "$number" --gid "$name" "$name"
fi
ordinary "$name" || { echo "the account $name is someone else's" >&2; exit 1; }
ids=$(entry "$name" 3,4)
[ -d "$home" ] || mkdir "$home"
[ "$(stat -c %u:%g "$home")" = "$ids" ] || chown -hR "$ids" "$home"
chmod 2770 "$home"
echo "$name \${ids#*:}"`;

export async function onThisHost(context: ProviderContext): Promise<Provider> {
  return new AccountProvider(await new LocalProvider(context).attach(), process.getuid?.());
}

/** A Linux account and a home for each key, made on first use. Accounts are never removed. */
export class AccountProvider implements Provider {
  readonly #host: Runtime;
  readonly #uid: number | undefined;
  readonly #asRoot: readonly string[];
  /** Accounts are made one at a time, since two at once would choose the same uid. */
  readonly #changes = new SerialQueue();

  /** `uid` is the user as whom programs start on `host`. */
  constructor(host: Runtime, uid: number | undefined) {
    this.#host = host;
    this.#uid = uid;
    this.#asRoot = uid === 0 ? [] : ["sudo", "-n"];
  }

  create({ key, accountPrefix = "" }: PlaceRequest): Promise<Runtime> {
    return this.#changes.run(() => this.#ensure(key, accountPrefix));
  }

  async attach({ account = "" }: RuntimeRecord): Promise<Runtime | undefined> {
    const group = await this.#runAsRoot("Cannot look for the account", 'getent passwd "$1" | cut -d: -f4', [account]);
    return group === "" ? undefined : this.#open(account, group);
  }

  describe(): string {
    return describeHost();
  }

  async check(): Promise<void> {
    await this.#runAsRoot("Cannot give users accounts", CHECK, []);
  }

  async #ensure(id: string, prefix: string): Promise<Runtime> {
    const digest = createHash("sha256").update(id).digest("hex");
    const letters = id.toLowerCase().replace(/[^a-z\d]/g, "");
    const stem = letters.length < 4 ? digest.slice(0, 8) : letters.slice(0, 8);
    const short = (prefix + stem).replace(/^\d/, "u$&");
    // Open Terminal gave the same short name to all ids that begin alike. So a user takes over a home that Open
    // Terminal made only if the id is unlikely to share that name with another.
    const adopts = stem === id || letters.length < 4 || UUID.test(id) ? short : "";
    const names = [short, `${short}-${digest.slice(0, 10)}`].filter((name) => !GUESSED_NAMES.includes(name));
    const args = [`v1 ${digest}`, adopts, String(this.#uid), ...names];
    const [name = "", group = ""] = (await this.#runAsRoot("Cannot make the user's account", ENSURE, args)).split(" ");
    return this.#open(name, group);
  }

  #open(name: string, group: string): Runtime {
    return new Account(this.#host, this.#asRoot, { name, group: Number(group), home: `${HOMES}/${name}` });
  }

  async #runAsRoot(failure: string, script: string, args: readonly string[]): Promise<string> {
    const argv = [...this.#asRoot, "/bin/sh", "-c", `PATH=$PATH:/usr/sbin:/sbin\n${script}`, "sh", ...args];
    const child = await this.#host.spawn({ argv, cwd: "/" });
    child.stdin.end();
    const [output, complaint, code] = await Promise.all([text(child.stdout), text(child.stderr), child.closed]);
    if (code === 0) return output.trim();
    const hint = "That takes Linux, useradd, util-linux's setpriv, and root or sudo without a password.";
    throw new TagentError("spawn_failed", `${failure}: ${complaint.trim()}`, hint);
  }
}
