// Small programs on the libraries that most command-line tools ask their questions with.
import { done, input, placeholder, press, run, secret, selected, send } from "../moments.js";

/** A program whose files are modules that may use `sleep`. */
const onNode = (name, library, modules, moments) => ({
  name,
  check: `node --input-type=module --eval 'import "${library}"'`,
  files: Object.fromEntries(
    Object.entries(modules).map(([path, source]) => [
      path,
      `${source}\nimport { setTimeout as sleep } from "node:timers/promises";`,
    ]),
  ),
  moments,
});

export const PROMPT_LIBRARIES = [
  onNode(
    "clack",
    "@clack/prompts",
    {
      "confirms.mjs": `
        import { confirm } from "@clack/prompts";
        const first = await confirm({ message: "Use TypeScript?" });
        const second = await confirm({ message: "Overwrite the directory?" });
        console.log("answers:", first, second);`,
      "form.mjs": `
        import { multiselect, password, spinner, text } from "@clack/prompts";
        await text({ message: "Project name?", placeholder: "my-app" });
        await password({ message: "Password?" });
        const work = spinner();
        work.start("Fetching the list"); await sleep(1500); work.stop("Fetched");
        const options = ["apples", "pears", "plums"].map((value) => ({ value }));
        console.log("chose:", ...(await multiselect({ message: "Which fruit?", options })));`,
    },
    [
      [run("node confirms.mjs"), input("Use TypeScript?")],
      [send("n"), input("Overwrite the directory?")],
      [send("n"), done(0, "answers: false false")],
      [run("node form.mjs"), input("Project name?"), placeholder("y-app")],
      [send("sample"), secret("Password?")],
      [send("open-sesame"), input("Which fruit?", "plums")],
      [press("Down"), input("pears"), selected("pears")],
      [press("Space Enter"), done(0, "chose: pears")],
    ],
  ),
  onNode(
    "inquirer",
    "@inquirer/prompts",
    {
      "form.mjs": `
        import { confirm, input, password, select } from "@inquirer/prompts";
        await input({ message: "Project name?", validate: () => sleep(1500, true) });
        await password({ message: "Password?", mask: true });
        const fruit = await select({ message: "Which fruit?", choices: ["apples", "pears", "plums"] });
        process.stdout.write("Saving: "); await sleep(1000); console.log("ok");
        console.log("answers:", fruit, await confirm({ message: "Publish?" }));`,
    },
    [
      [run("node form.mjs"), input("Project name?")],
      [send("sample"), secret("Password?")],
      [send("open-sesame"), input("Which fruit?", "plums")],
      [press("Down"), input("❯ pears")],
      [press("Enter"), input("Publish?")],
      [send("n"), done(0, "answers: pears false")],
    ],
  ),
  onNode(
    "prompts",
    "prompts",
    {
      "form.mjs": `
        import prompts from "prompts";
        const ask = async (type, message, more) => (await prompts({ name: "value", type, message, ...more })).value;
        await ask("text", "Project name?", { initial: "my-app" });
        await ask("password", "Password?");
        process.stdout.write("Fetching: "); await sleep(1000); console.log("ok");
        await ask("select", "Which fruit?", { choices: [{ title: "apples" }, { title: "pears" }] });
        console.log("answers:", await ask("confirm", "Use TypeScript?"), await ask("confirm", "Publish?"));`,
    },
    [
      [run("node form.mjs"), input("Project name?"), placeholder("y-app")],
      [send("sample"), secret("Password?")],
      [send("open-sesame"), input("Which fruit?", "pears")],
      [press("Down"), input(/❯\s+pears/)],
      [press("Enter"), input("Use TypeScript?")],
      [send("n"), input("Publish?")],
      [send("y"), done(0, "answers: false true")],
    ],
  ),
  onNode(
    "enquirer",
    "enquirer",
    {
      "form.mjs": `
        import enquirer from "enquirer";
        const ask = async (type, message, more) => (await enquirer.prompt({ name: "value", type, message, ...more })).value;
        await ask("input", "Project name?");
        await ask("password", "Password?");
        process.stdout.write("Fetching: "); await sleep(1000); console.log("ok");
        const fruit = await ask("select", "Which fruit?", { choices: ["apples", "pears"] });
        console.log("answers:", fruit, await ask("confirm", "Publish?"));`,
    },
    [
      [run("node form.mjs"), input("Project name?")],
      [send("sample"), secret("Password?")],
      [send("open-sesame"), input("Which fruit?", "pears")],
      [press("Down"), input("▸ pears")],
      [press("Enter"), input("Publish?")],
      [send("y"), done(0, "answers: pears true")],
    ],
  ),
  onNode(
    "ora",
    "ora",
    {
      // ora reads the terminal while it spins, only to throw the keys away.
      "alone.mjs": `
        import ora from "ora";
        const spinner = ora("Installing").start(); await sleep(2000); spinner.succeed("Installed");`,
      "beside.mjs": `
        import { createInterface } from "node:readline/promises";
        import ora from "ora";
        const spinner = ora({ text: "Downloading", discardStdin: false }).start();
        await sleep(1000);
        const lines = createInterface({ input: process.stdin });
        spinner.text = "Downloading. Replace the old version? (y/n)";
        const answer = await lines.question("");
        lines.close(); await sleep(1000); spinner.succeed("answer: " + answer);`,
    },
    [
      [run("node alone.mjs"), done(0, "Installed")],
      [run("node beside.mjs"), input("Replace the old version?")],
      [send("y"), done(0, "answer: y")],
    ],
  ),
  {
    name: "rich",
    check: "/usr/bin/python3 -c 'import rich'",
    files: {
      "form.py": `
        import time
        from rich.console import Console
        from rich.prompt import Confirm, Prompt
        Prompt.ask("Project name", default="sample")
        Prompt.ask("Password", password=True)
        with Console().status("Fetching:"):
            time.sleep(1.5)
        print("answer:", Confirm.ask("Publish?"))`,
    },
    moments: [
      [run("/usr/bin/python3 form.py"), input("Project name (sample):")],
      [send(""), secret("Password:")],
      [send("open-sesame"), input("Publish? [y/n]:")],
      [send("n"), done(0, "answer: False")],
    ],
  },
  {
    name: "click",
    check: "/usr/bin/python3 -c 'import click'",
    files: {
      "form.py": `
        import click, time
        click.prompt("How many", type=int)
        click.prompt("Password", hide_input=True)
        with click.progressbar(range(3), label="Fetching:") as steps:
            for step in steps:
                time.sleep(0.5)
        click.pause()
        print("answer:", click.confirm("Publish?"))`,
    },
    moments: [
      [run("/usr/bin/python3 form.py"), input("How many:")],
      [send("some"), input("not a valid integer", "How many:")],
      [send("3"), secret("Password:")],
      [send("open-sesame"), input("Press any key")],
      [press("Space"), input("Publish? [y/N]:")],
      [send("y"), done(0, "answer: True")],
    ],
  },
];
