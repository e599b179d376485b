import { expect, test } from "vitest";
import { readToml } from "../../src/settings/config-file.ts";
import { readEnvFile } from "../../src/settings/dot-env.ts";
import { newUser } from "../support/tagent.ts";

test.each(["", "  ", "\t", "  # a comment"])(".env keeps the variable after the line %j", async (line) => {
  const user = newUser();
  user.writeFile(".env", `FIRST=1\n${line}\nexport SECOND="two words"\n`);
  expect((await readEnvFile(user.home)).variables).toEqual({ FIRST: "1", SECOND: "two words" });
});

test.each(["utf8", "utf16le"] as const)("a config file in %s may hold U+FFFD", async (encoding) => {
  const path = newUser().writeFile("config.toml", Buffer.from('# \ufffd\r\ninfo = "a\ufffd"\r\n', encoding));
  expect(await readToml(path)).toEqual({ info: "a\ufffd" });
});

test("an invalid byte is blamed on its own line, not on an earlier U+FFFD", async () => {
  const path = newUser().writeFile("config.toml", Buffer.from([...Buffer.from("# \ufffd\r\n\r\n# "), 0xe9, 10]));
  await expect(readToml(path)).rejects.toThrow("line 3: the text is not UTF-8");
});
