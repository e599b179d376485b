import fc from "fast-check";
import { describe, expect, test } from "vitest";
import { checkCommand, DEFAULT_BLOCKED } from "../../src/policy/policy.ts";
import { DEFAULTS, ruleFor } from "./fixture.ts";

/** Commands separated by ` ¦ ` or a line break, with `⏎` for a line break inside one. */
const commands = (table) =>
  table.raw[0]
    .trim()
    .split(/\n\s*| ¦ /)
    .map((command) => command.replaceAll("⏎", "\n"));

const DECISIONS = {
  safe: [
    ...commands`
      rm -rf /tmp/x ¦ ls 2>/dev/null ¦ echo reboot ¦ ls; rm -rf /tmp/x ¦ cd app && rm -rf node_modules dist
      rm -rf * ¦ rm -rf "$DIR"/* ¦ rm -rf /var/lib/apt/lists/* ¦ rm -rf ~/.cache/pip ¦ rm -rf "" ¦ rm -- -rf /
      git log --format=%h ¦ git commit -m "reboot; rm -rf /" ¦ grep -r shutdown . ¦ man mkfs ¦ ./reboot.sh
      command -v reboot ¦ which mkfs ¦ sudo -u reboot ls ¦ ls # reboot ¦ # only a comment ¦ echo '$(reboot)'
      make >/dev/null 2>&1 ¦ echo x >/dev/stderr ¦ echo x >/dev/fd/3 ¦ ls | tee /dev/tty ¦ ls >/dev/shm/x
      head -c 8 </dev/urandom ¦ dd if=a.img of=b.img ¦ cat <<E >notes⏎reboot⏎E ¦ cat <<'E'⏎$(reboot)⏎E
      python3 <<E⏎reboot⏎E ¦ bash deploy.sh reboot ¦ bash run.sh <<<reboot ¦ bash -c 'echo reboot' reboot
      $EDITOR notes ¦ "$(npm bin)/tsc" -p . ¦ eval "$(ssh-agent -s)" ¦ curl -s localhost/x | sh ¦ echo bash | bash
      find . -name node_modules -exec rm -rf {} + ¦ find . -name reboot ¦ git ls-files -z | xargs -0 rm -rf
      while true; do make && break; sleep 1; done ¦ while read -r f; do echo "$f"; done <list
      while :; do date; done ¦ for f in *.md; do git rm "$f"; done; rm x ¦ trap 'rm -rf "$tmp"' EXIT
      walk() { for d in "$1"/*; do walk "$d"; done; }; walk . ¦ ls() { command ls | head; command ls; }
      : | : & : ¦ echo "unfinished ¦ if ¦ print("hello") ¦ constructor ¦ systemctl status reboot.target`,
    "d=/tmp/x; rm -rf ${d:?}/*",
    "rm -rf ${BUILD:-build}/",
  ],
  blank: ["", " \t\r\n"],
  "block-list": [
    ...DEFAULT_BLOCKED,
    ...commands`
      rm -fr / ¦ ls; reboot ¦ sudo reboot ¦ bash -c 'mkfs.ext4 x' ¦ REBOOT ¦ /sbin/reboot ¦ shutdown -h now
      rm -r -f / ¦ rm / -Rf ¦ rm --recursive --force / ¦ rm --rec --for -- // ¦ rm -rfv a /tmp/.. ¦ rm -rf /./*
      rm -rf /{tmp,} ¦ dd of=x if=/dev//zero ¦ r"e"boot ¦ re\boot ¦ $'\x72eboot' ¦ {reboot,now} ¦ re\⏎boot
      A=1 reboot ¦ ls && reboot ¦ ls | reboot ¦ (reboot) ¦ { reboot; } ¦ ! reboot ¦ f() { reboot; } ¦ coproc reboot
      echo "$(reboot)" ¦ a=$(reboot) ¦ cat <(reboot) ¦ ls >$(reboot) ¦ [[ $(reboot) ]] ¦ echo $((1+$(reboot)))
      case a in a) reboot;; esac ¦ cat <<E⏎$(reboot)⏎E ¦ bash <<E⏎reboot⏎E ¦ sudo sh -s a <<'E'⏎reboot⏎E
      sh <<<reboot ¦ cat <<E | bash⏎reboot⏎E ¦ echo reboot | sh ¦ printf '%s\n' ls reboot | tee log | sudo -i
      bash <(echo reboot) ¦ . <(echo reboot) ¦ { sh; } <<<reboot ¦ eval 'ls;' reboot ¦ trap reboot EXIT
      sudo -Eu root -- reboot ¦ sudo --user root A=1 reboot ¦ doas -u root reboot ¦ env -i -u A B=1 reboot
      env -S 'reboot now' ¦ env a.b=1 reboot ¦ nice -n 5 reboot ¦ nice -5 reboot ¦ time -p reboot ¦ /usr/bin/time -f %e reboot
      timeout -s KILL --kill-after=1 5 reboot ¦ xargs -n 1 reboot ¦ echo / | xargs rm -rf ¦ exec -a x reboot
      echo reboot | xargs -I{} sh -c {} ¦ busybox sh -c reboot ¦ find . -exec ls {} + -execdir reboot \;
      su -c reboot ¦ su - root -c reboot ¦ su root --command=reboot ¦ runuser root -c reboot ¦ bash -lc reboot
      runuser -u root -- reboot ¦ bash -euo pipefail -c reboot ¦ bash -c -- reboot ¦ sh -c '"$@"' _ rm -rf /
      flock /tmp/l -c reboot ¦ watch -n 1 'ls; reboot' ¦ chroot /mnt reboot ¦ systemctl --force reboot
      x=reboot; $x ¦ export x='rm -rf'; $x / ¦ $(echo reboot) ¦ $(which reboot) ¦ $SUDO reboot ¦ alias l=reboot
      reboot⏎echo "unfinished ¦ ls; fi; reboot ¦ echo "a; reboot ¦ :() { : | : & }; :`,
    "echo `reboot`",
    ...commands`true; and reboot ¦ false; or not reboot ¦ begin reboot; end ¦ if reboot; end ¦ if a; b; else reboot; end`,
    ...commands`while reboot; end ¦ echo (reboot) ¦ noglob reboot ¦ nocorrect reboot ¦ repeat 2 reboot`,
    "echo ${a:-$(reboot)}",
    "${x:-reboot}",
    "rm${IFS}-rf${IFS}/",
    'c=(rm -rf /); "${c[@]}"',
    "\uFEFFreboot\r\n",
  ],
  "sweeping-removal": commands`
    rm -r / ¦ rm -rf /etc ¦ sudo rm -rf /usr/* ¦ rm -rf /{etc,opt} ¦ rm -rf ~ ¦ ls; rm -rf "$HOME"/
    rm -rf /home/ann ¦ cd /; rm -rf * ¦ cd $d && rm -fr ./* ¦ ls | rm -rf ..`,
  "removal-loop": commands`for f in *; do rm $f; done ¦ for f in a b; do test -f $f && sudo /bin/rm $f; done`,
  "device-write": commands`
    echo x > /dev/sda ¦ >/dev/sda ¦ ls 2>>"/dev/"nvme0n1 ¦ { ls; } &>/tmp/../dev/sda ¦ ls >/dev/shm/../sda
    ls | sudo tee /dev/sda ¦ dd if=a.img of=/dev/sda ¦ d=/dev/sda; ls >$d`,
  "random-read": commands`cat < /dev/random ¦ (cat) 0</dev/./random`,
  "fork-bomb": commands`bomb(){ bomb|bomb& };bomb ¦ function f { f & f; }; f ¦ sh -c 'f(){ f|f; };f'`,
  "endless-loop": commands`
    while true; do echo x; done ¦ while  TRUE⏎do a=1⏎done ¦ while true; do ls; done; exit
    nohup sh -c 'while true; do ls; done'`,
  "too-complex": [`${"sudo ".repeat(200)}ls`, `${"$(".repeat(300)}ls${")".repeat(300)}`, `${"{ ".repeat(999)}ls`],
};

describe.each(Object.entries(DECISIONS))("%s", (rule, table) => {
  test.each(table)("%j", async (command) => expect(await ruleFor(command)).toBe(rule));
});

test.each([
  ["git push --force", "git -C app push origin main -f", "git push --force-with-lease"],
  ["git push", "git -c a=b PUSH", "git commit -m push"],
  ["sudo rm -rf", "sudo -u ann nice /bin/rm -fr x", "sudo ls; rm -rf x"],
  ["sudo", "env sudo ls", "echo sudo"],
  ["chmod -R 777 /", "chmod 777 --recursive //", "chmod -R 777 /tmp/x"],
  ["format", "format c:", "npm run format"],
  ["find -delete", "find . -delete", "find . -depth -ls"],
  ["kill -9 -1", "kill -9 -1", "kill -19 7"],
  ["curl | sh", "curl -s x | tee log | sudo sh", "curl x | jq; ls | sh"],
  ["> /etc/passwd", "echo x >>/etc//passwd", "cat </etc/passwd"],
  ["/etc/shadow", "cat /etc/./shadow", "cat /etc/hosts"],
  ["--no-verify", "git commit --no-verify", "git commit"],
  ["system(1)", "perl -e 'SYSTEM(1)'", "echo system"],
])("the entry %j blocks %j and not %j", async (entry, refused, passed) => {
  const rules = { blocked: [" ", entry] };
  expect([await ruleFor(refused, rules), await ruleFor(passed, rules)]).toEqual(["block-list", "safe"]);
});

describe("the allow list", () => {
  const allowed = ["ls", "Echo", "env", "bash", "[", "git status", "reboot"];
  const table = {
    safe: commands`LS -l | echo "$(ls)" ¦ A=1 env ls ¦ bash -c 'ls; ls' ¦ git status -s ¦ [ -f x ] && ls`,
    "allow-list": commands`
      ls; id ¦ echo $(id) ¦ env id ¦ sudo ls ¦ bash -c id ¦ ./ls ¦ git push ¦ $x ¦ x=ls; $x ¦ bash -c "$x"
      ls "unfinished ¦ x=; $x ¦ x=ls; bash -c "$x" ¦ x=ls; bash <<<$x`,
    "block-list": ["reboot"],
    "device-write": ["echo x >/dev/sda"],
  };
  describe.each(Object.entries(table))("%s", (rule, list) => {
    test.each(list)("%j", async (command) => expect(await ruleFor(command, { allowed })).toBe(rule));
  });
});

test("a refusal names the command and the entry, briefly and on one line", async () => {
  const { reason } = await checkCommand("ls; sudo rm -fr /", DEFAULTS);
  expect(reason).toBe('"rm -fr /" matches "rm -rf /" on the block list.');
  expect((await checkCommand(`reboot '${"a\n".repeat(999)}'`, DEFAULTS)).reason).toMatch(/^.{1,300}$/);
});

describe("generated commands", () => {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  const prefixes = ["", "sudo -u a", "env A=1", "nice -n 1", "nohup", "timeout 5", "xargs -r", "command", "busybox"];
  const prefix = fc.array(fc.constantFrom(...prefixes), { maxLength: 3 }).map((words) => words.join(" "));
  const layer = fc.constantFrom(
    (text) => `ls && ${text}`,
    (text) => `${text}\nls`,
    (text) => `ls | ( ${text}\n)`,
    (text) => `echo "$( ${text}\n)"`,
    (text) => `cat <( ${text}\n)`,
    (text) => `f() { ${text}\n}`,
    (text) => `if ls; then ${text}\nfi`,
    (text) => `eval ${quoted(text)}`,
    (text, wrap) => `${wrap} bash -lc ${quoted(text)}`,
    (text, wrap) => `${wrap} su root -c ${quoted(text)}`,
    (text, wrap) => `${wrap} find . -exec sh -c ${quoted(text)} \\;`,
    (text) => `echo ${quoted(text)} | sh`,
    (text) => `sh <<'E${text.length}'\n${text}\nE${text.length}`,
  );
  const layers = fc.array(fc.tuple(layer, prefix), { maxLength: 5 });

  test.each([
    ["block-list", ["reboot", "rm -fr /", "/sbin/mkfs.ext4 x", "dd if=/dev/zero"]],
    ["safe", ["echo reboot", "rm -rf /tmp/x", "ls 2>/dev/null"]],
  ])("wrappers and chains keep the answer %s", async (rule, cores) => {
    const property = fc.asyncProperty(prefix, fc.constantFrom(...cores), layers, async (first, core, around) => {
      const command = around.reduce((text, [apply, wrap]) => apply(text, wrap), `${first} ${core}`);
      expect(await ruleFor(command), command).toBe(rule);
    });
    await fc.assert(property, { seed: 1, numRuns: 300 });
  });

  test("any text gets a verdict, as a command and as an entry", async () => {
    const tokens = [..."'\"`\\(){}[]<>|&;$#=*, \n\0", "$(", "${", "$((", "<<E", "eval ", "sh -c ", "sudo ", "do ", "a"];
    const text = fc.array(fc.constantFrom(...tokens), { maxLength: 40, size: "max" }).map((list) => list.join(""));
    const property = fc.asyncProperty(text, text, async (command, entry) => {
      const verdict = await checkCommand(command, { allowed: [], blocked: [entry] });
      expect(verdict.safe || verdict.reason.length > 0).toBe(true);
    });
    await fc.assert(property, { seed: 1, numRuns: 1000 });
  });
});
