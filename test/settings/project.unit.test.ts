import { describe, expect, test } from "vitest";
import { resolveEndpoint } from "../../src/agent/model/endpoint.ts";
import { loadDeployment } from "../../src/settings/deployment.ts";
import { newUser } from "../support/tagent.ts";

async function load(lines: string[], { env = {}, flags = {}, config = "" } = {}) {
  const user = newUser();
  user.writeFile(".env", lines.join("\n"));
  user.writeFile(".config/tagent/config.toml", config);
  const told: string[] = [];
  const starter = { env: { HOME: user.home, ...env }, cwd: user.home };
  const loaded = await loadDeployment({ auth: true, ...flags }, starter, (line) => told.push(line));
  return { ...loaded, told: told.join("\n"), endpoint: resolveEndpoint(loaded.settings.llm, loaded.settingsEnv) };
}

describe("a .env that is merely found", () => {
  test("gives settings and loopback addresses, and only their names are printed", async () => {
    const loaded = await load([
      ...["PORT=4100", "ADDRESS=::1", "TAGENT_API_KEY=hush-1", "OPENROUTER_API_KEY=hush-2", "TAGENT_RUNTIME=docker"],
      ...["TAGENT_REDIS_URL=redis://:hush-3@localhost/1", "DOCKER_SOCKET_PATH=/run/own.sock"],
      ...["TAGENT_RUNTIM=local", "hush4=", "PAYMENT_KEY=hush-5"],
    ]);
    expect(loaded).toMatchObject({ port: 4100, host: "::1", key: "hush-1", endpoint: { apiKey: "hush-2" } });
    expect(loaded.settings).toMatchObject({
      runtime: "docker",
      redisUrl: "redis://:hush-3@localhost/1",
      engineVariables: { DOCKER_HOST: "unix:///run/own.sock" },
    });
    expect(loaded.told).toMatch(/took PORT, ADDRESS, TAGENT_API_KEY, .*\n.*passed over TAGENT_RUNTIM,.*\n.*\(2\)/);
    expect(loaded.told).not.toContain("hush");
  });

  test.each([
    "ADDRESS=0.0.0.0",
    "TAGENT_HOST=::",
    "TAGENT_DEFAULT_HOST=0.0.0.0",
    "REDIS_URL=redis://localhost",
    "TAGENT_REDIS_URL=redis://localhost@cache.example",
    "TAGENT_REDIS_URL=redis://localhost?path=/run/other.sock",
    "TAGENT_ADVERTISE_URL=http://127.0.0.1.example",
    "TAGENT_LLM_BASE_URL=https://model.example/v1",
    "TAGENT_LLM_DATA_COLLECTION=allow",
    "DOCKER_HOST=tcp://engine.example:2375",
    "DOCKER_CONTEXT=far",
    "KUBECONFIG=kubeconfig",
    "TAGENT_SSH_COMMAND=./ssh",
    "TAGENT_HOME=state",
    "XDG_CONFIG_HOME=config",
    "SandboxTerminal__EnvironmentVariables__BASH_ENV=./script",
  ])("does not give %s, unless --env-file names it", async (line) => {
    const [name, value] = line.split(/=(.*)/);
    const [found, named] = [await load([line]), await load([line], { flags: { envFile: ".env" } })];
    expect([found.settingsEnv[name], named.settingsEnv[name]]).toEqual([undefined, value]);
    expect(found.told).toMatch(new RegExp(`passed over ${name}, .*--env-file`));
  });

  test("does not override what the user has set, in any place or under any name", async () => {
    const loaded = await load(
      ["TAGENT_RUNTIME=local", "TAGENT_POLICY=off", "TAGENT_API_KEY=known", "OPEN_TERMINAL_CORS_ALLOWED_ORIGINS=*"],
      {
        env: { OPEN_TERMINAL_API_KEY: "mine", OPEN_TERMINAL_CORS_ALLOWED_ORIGINS: "" },
        config: 'runtime = "docker"\npolicy_block = ["touch"]',
      },
    );
    expect(loaded).toMatchObject({ key: "mine", settings: { runtime: "docker", policy: { enabled: true } } });
    expect(loaded.openTerminal.corsOrigins).toEqual([]);
  });

  test("gets no key of the user's for the model server that it names, and gives none to another", async () => {
    const url = "TAGENT_LLM_BASE_URL=http://127.0.0.1:1/v1";
    const env = { TAGENT_LLM_API_KEY: "mine", OPENROUTER_API_KEY: "router" };
    const keyOf = async (lines, options) => (await load(lines, options)).endpoint.apiKey;
    expect(await keyOf([url], { env })).toBeUndefined();
    expect(await keyOf([url], { config: 'llm_api_key = "mine"' })).toBeUndefined();
    expect(await keyOf([url, "TAGENT_LLM_API_KEY=files"], { env })).toBe("files");
    expect(await keyOf([url], { env, flags: { envFile: ".env" } })).toBe("mine");
    expect(
      await keyOf(["TAGENT_LLM_BASE_URL=https://model.example", "TAGENT_LLM_API_KEY=sk-or-1"], {}),
    ).toBeUndefined();
  });
});

test.each([
  ["set TAGENT_RUNTIME=docker", "line 2: TAGENT_RUNTIME is not written as NAME=value"],
  ["TAGENT_RUNTIME docker", "line 2: TAGENT_RUNTIME is not written as NAME=value"],
  ["TAGENT_API_KEY=$SECRET", "tagent expands neither"],
])("the line %s stops the start", async (line, message) => {
  await expect(load(["# TAGENT_IMAGE is set elsewhere", line])).rejects.toThrow(message);
});

test("a file that --env-file names must exist", async () => {
  await expect(load([], { flags: { envFile: "missing.env" } })).rejects.toThrow("--env-file: there is no file");
});
