import { describe, expect, test } from "vitest";
import { available } from "../services/needs.ts";
import { sharedUser } from "../support/tagent.ts";

const user = sharedUser();

/** An inline menu that moves on j and k, takes a digit, and ignores other letters. */
const MENU = String.raw`
import os, tty
items, at, key = ["prod dev", "production", "dev"], 0, ""
tty.setcbreak(0)
print("\x1b[?25l? Deploy to")
while key != "\n":
    print("\x1b[3A" * bool(key) + "\n".join(("❯ " if n == at else "  ") + item for n, item in enumerate(items)))
    key = os.read(0, 1).decode().replace("\r", "\n")
    at = int(key) - 1 if key.isdigit() else at + (key == "j") - (key == "k")
print("\x1b[?25hpicked", items[at])
`;

describe.runIf(available("python3"))("text that is sent to a menu", () => {
  const sendToMenu = async (text: string) => {
    const id = await user.start("--shell", "bash");
    await user.pty("run", id, `python3 ${user.writeFile("menu", MENU)}`);
    return { id, reply: await user.json("send", id, text) };
  };

  test.each([
    ["dev", 1],
    ["x", 1],
    ["java", 1],
    ["prod", 1],
    ["dev\nyes", 2],
  ])("gets no Enter if the menu has not taken it: %j", async (text, unsent) => {
    const { id, reply } = await sendToMenu(text);
    expect(reply).toMatchObject({ state: "input", ignored: true, unsent });
    expect((await user.json("press", id, "3", "Enter")).output).toContain("picked dev");
  });

  test.each([
    ["", "prod dev"],
    ["Prod d", "prod dev"],
    ["jj", "dev"],
    ["2", "production"],
  ])("gets its Enter if it is empty, names the selected item or moves there: %j", async (text, picked) => {
    expect((await sendToMenu(text)).reply).toMatchObject({
      state: "done",
      output: expect.stringContaining(`picked ${picked}`),
    });
  });

  test.runIf(available("whiptail")).each([
    ["", "no", "yes", 0],
    ["", "n", "Y", 0],
    ["--defaultno", "yes", "No", 1],
  ])("presses only the button that it names: %s %s", async (flag, other, selected, exit_code) => {
    const id = await user.start("--shell", "bash");
    await user.pty("run", id, `whiptail ${flag} --yesno 'Delete all?' 8 40`);
    expect(await user.json("send", id, other)).toMatchObject({ state: "input", ignored: true });
    expect(await user.json("send", id, selected)).toMatchObject({ state: "done", exit_code });
  });

  test.runIf(available("whiptail"))("is judged in the same way on a full screen", async () => {
    const id = await user.start("--shell", "bash");
    await user.pty("run", id, "choice=$(whiptail --menu Fruit 12 40 3 apple '' mango '' olive '' 3>&1 1>&2 2>&3)");
    expect((await user.pty("send", id, "fig")).stderr).toContain("Enter was not pressed");
    expect((await user.json("send", id, "m")).state).toBe("done");
    expect((await user.json("run", id, "echo $choice")).output).toBe("mango\n");
  });
});
