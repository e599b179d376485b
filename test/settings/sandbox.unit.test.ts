import { describe, expect, it } from "vitest";
import { loadSandboxSettings, SANDBOX_DEFAULTS } from "../../src/settings/sandbox.ts";
import { sharedUser } from "../support/tagent.ts";

const CLEAN = `{
  "Logging": { "LogLevel": { "Default": "Information" } },
  "SandboxTerminal": {
    "DefaultWorkingDirectory": "/tmp/café",
    "MaxTimeout": 60,
    "EnableSanitization": true,
    "BlockedCommands": ["curl http://x", "wget"],
    "EnvironmentVariables": { "Name": "Zoë" }
  }
}`;
const EXPECTED = {
  ...SANDBOX_DEFAULTS,
  ...{ workingDirectory: "/tmp/café", maxTimeout: 60, sanitization: true },
  ...{ blocked: ["curl http://x", "wget"], blocksDefaults: false, variables: { Name: "Zoë" } },
};

describe("the SandboxTerminal settings", () => {
  const user = sharedUser();
  const load = (content, env = {}) => loadSandboxSettings(user.writeFile("x.json", content), { env, cwd: user.home });

  it.each([
    ["clean", CLEAN],
    ["a BOM and CRLF", `\ufeff${CLEAN.replaceAll("\n", "\r\n")}\r\n`],
    ["UTF-16 LE", Buffer.from(`\ufeff${CLEAN}`, "utf16le")],
    ["UTF-16 BE", Buffer.from(`\ufeff${CLEAN}`, "utf16le").swap16()],
    [
      "comments and trailing commas",
      `// Ours\n${CLEAN.replace('"wget"]', '"wget", /* more */],\n"DefaultTimeout": null')}`,
    ],
    ["keys in another case", CLEAN.replace("SandboxTerminal", "sandboxTerminal").replace("MaxTimeout", "maxtimeout")],
    ["values as strings", CLEAN.replace("60", '"60"').replace("true", '"True"')],
  ])("reads a file with %s", async (_form, content) => {
    expect(await load(content)).toEqual(EXPECTED);
  });

  it.each([
    [CLEAN.replace("60,", "60"), "line 6: comma expected"],
    [CLEAN.replace('"wget"', "“wget”"), "line 7: invalid symbol at column 42"],
    [CLEAN.replace("60", "0"), "line 5: SandboxTerminal:MaxTimeout must be a whole number of seconds"],
    [CLEAN.replace("60", "[60]"), "line 5: SandboxTerminal:MaxTimeout:0 has the wrong shape"],
    [CLEAN.replace(/\["curl.*\]/, '"wget"'), "line 7: SandboxTerminal:BlockedCommands has the wrong shape"],
    [CLEAN.replace("60,", '60, "maxTimeout": 5,'), "line 5: SandboxTerminal:maxTimeout is set twice"],
    [Buffer.from(CLEAN, "latin1"), "line 4: the text is not UTF-8"],
    ['{ "MaxTimeout": 60 }', 'has no "SandboxTerminal" section'],
  ])("names the fault of a bad file (%#)", async (content, message) => {
    await expect(load(content)).rejects.toThrow(message);
  });

  it("refuses a --config that does not exist", async () => {
    await expect(loadSandboxSettings("none.json", { env: {}, cwd: user.home })).rejects.toThrow("does not exist");
  });

  it("lays the stage's file, then variables, over an appsettings.json that gives commands nothing", async () => {
    user.writeFile("app/appsettings.json", CLEAN);
    user.writeFile(
      "app/appsettings.Staging.json",
      '{ "SandboxTerminal:MaxTimeout": 9, "SandboxTerminal:DefaultTimeout": 5 }',
    );
    const env = {
      ASPNETCORE_ENVIRONMENT: "Staging",
      SANDBOXTERMINAL__DEFAULTTIMEOUT: "7",
      SandboxTerminal__BlockedCommands__1: "nc",
    };
    const told: string[] = [];
    expect(await loadSandboxSettings(undefined, { env, cwd: `${user.home}/app` }, (line) => told.push(line))).toEqual({
      ...EXPECTED,
      ...{ variables: SANDBOX_DEFAULTS.variables, blocksDefaults: true },
      ...{ maxTimeout: 9, defaultTimeout: 7, blocked: ["curl http://x", "nc"] },
    });
    expect(told.join("\n")).toMatch(
      /took .*MaxTimeout.*\n.*passed over EnvironmentVariables.*--config appsettings.json/,
    );
  });

  it("adds a variable's entry to the defaults", async () => {
    const env = { SandboxTerminal__BlockedCommands__0: "nc", SandboxTerminal__EnvironmentVariables__A: "1" };
    expect(await loadSandboxSettings(undefined, { env, cwd: user.home })).toEqual({
      ...SANDBOX_DEFAULTS,
      ...{ blocked: ["nc"], variables: { ...SANDBOX_DEFAULTS.variables, A: "1" } },
    });
  });
});
