import { randomUUID } from "node:crypto";
import { readFileSync } from "node:fs";
import { describe, expect, it, onTestFinished } from "vitest";
import { docker, dockerHost, IMAGES } from "../services/docker.ts";
import { runClient } from "../services/engine.ts";
import { buildFlags } from "../services/images.ts";
import { available } from "../services/needs.ts";
import { eventually } from "../support/eventually.ts";
import { newUser } from "../support/tagent.ts";

const dockerfile = readFileSync(new URL("../../Terminal.dockerfile", import.meta.url), "utf8");

function run(image, script, ...flags) {
  return docker("run", "--rm", "--network=none", ...flags, image, "zsh", "-ic", script);
}

/** The packages come from the engine's layer cache, so this takes seconds. */
function build(buildArguments) {
  const image = `${IMAGES.terminal}:${randomUUID()}`;
  const flags = buildFlags({ BASE_IMAGE: IMAGES.base, OH_MY_ZSH: "false", ...buildArguments });
  runClient(dockerHost, ["build", "--tag", image, ...flags, "-"], dockerfile);
  onTestFinished(() => void docker("rmi", image));
  return image;
}

describe.runIf(available("docker"))("Terminal.dockerfile", () => {
  it("starts zsh in /app, in UTF-8", () => {
    const config = JSON.parse(docker("image", "inspect", "--format", "{{json .Config}}", IMAGES.terminal));
    expect(config).toMatchObject({ Cmd: ["zsh"], WorkingDir: "/app" });
    expect(config.Env).toEqual(expect.arrayContaining(["SHELL=/bin/zsh", "LANG=C.UTF-8"]));
    expect(run(IMAGES.terminal, "getent passwd root | cut -d: -f7; word=日本語; echo $#word")).toBe("/bin/zsh\n3\n");
  });

  it("starts zsh on a terminal without a complaint or a question, for any user", () => {
    expect(run(IMAGES.terminal, "echo ready", "--tty")).toBe("ready\r\n");
    expect(run(IMAGES.tools, "touch file && echo $ZSH_THEME", "--tty", "--user=guest")).toBe("agnoster\r\n");
  });

  it("has working tools", () => {
    const script = `set -e
      bash -c 'echo bash'
      git init --quiet && echo git
      echo curl > file && curl --silent file:///app/file
      jq --null-input --raw-output '"jq"'
      python3 -c 'import ensurepip, pip; print("python")'
      node --print '"node"'
      npm exec --call 'echo npm'`;
    expect(run(IMAGES.terminal, script)).toBe("bash\ngit\ncurl\njq\npython\nnode\nnpm\n");
  });

  it("has the Powerline and Fira Code fonts", () => {
    const families = run(IMAGES.terminal, "fc-list : family");
    expect(families).toContain("Powerline");
    expect(families).toContain("Fira Code");
  });

  it("has the default theme and no git identity", () => {
    const script = "echo $ZSH_THEME $SOLARIZED_THEME $TERM $POWERLEVEL9K_MODE; git config --list";
    expect(run(IMAGES.terminal, script)).toBe("agnoster light xterm-256color nerdfont-complete\n");
  });

  it("takes build arguments as text", () => {
    const settings = {
      GIT_USER_NAME: `--Zoë "Z" O'Neil $(echo run)`,
      GIT_USER_EMAIL: "zoe+`echo run`@example.com",
      ZSH_THEME: `a/b&c"; echo run; '$HOME\\n!!`,
      SOLARIZED_THEME: "dark\n`echo run` é\\",
    };
    const script = 'git config user.name; git config user.email; print -rl -- "$ZSH_THEME" "$SOLARIZED_THEME"';
    expect(run(build(settings), script)).toBe(`${Object.values(settings).join("\n")}\n`);
  });

  it("refuses an OH_MY_ZSH that is neither true nor false", () => {
    expect(() => build({ OH_MY_ZSH: "no" })).toThrow(/^(#\d+ [\d.]+ |\x1b\[91m)?OH_MY_ZSH must be true or false/m);
  });

  it("stops building when the caller of `tagent image build` has gone", async () => {
    const base = `${IMAGES.busybox}:${randomUUID()}`;
    runClient(dockerHost, ["build", "--tag", base, "-"], `FROM ${IMAGES.busybox}\nONBUILD RUN sleep 600 # ${base}`);
    onTestFinished(() => void docker("rmi", "--force", base));
    const caller = newUser().spawn([
      "image",
      "build",
      "--tag",
      `${base}-built`,
      "--network",
      "none",
      "--build-arg",
      `BASE_IMAGE=${base}`,
    ]);
    const commands = () => docker("ps", "--no-trunc", "--format", "{{.Command}}");
    await eventually(() => expect(commands()).toContain(base));
    caller.kill("SIGINT");
    await eventually(() => expect(commands()).not.toContain(base));
  });

  it("refuses a base with neither apt nor apk", () => {
    expect(() => build({ BASE_IMAGE: IMAGES.busybox })).toThrow(/^(#\d+ [\d.]+ |\x1b\[91m)?BASE_IMAGE has neither/m);
  });
});
