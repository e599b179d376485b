// Programs that ask a few questions, do their work and end.
import { done, input, PATIENTLY, press, run, secret, send } from "../../moments.js";
import { startSshd } from "../../sshd.js";

export const INSTALLERS = [
  {
    name: "yarn",
    files: { ".yarnrc": "disable-self-update-check true" },
    moments: [
      [run("mkdir shop; cd shop; yarn init --private"), input("question name")],
      [send("fruit-shop"), input("question version")],
      [send("0.1.0"), input("question description")],
      [send("Sells fruit"), input("question entry point")],
      [press("Ctrl+C"), done(1)],
      [run("yarn init --yes && yarn exec sleep 2"), done(0, "Saved package.json")],
    ],
  },
  {
    name: "plop",
    files: {
      "plopfile.mjs": `
        export default (plop) => {
          plop.setGenerator("page", { description: "A page", prompts: [], actions: [] });
          plop.setGenerator("component", {
            description: "A component",
            prompts: [
              { type: "input", name: "name", message: "Component name" },
              { type: "checkbox", name: "extras", message: "Extras", choices: ["styles", "stories"] },
              { type: "confirm", name: "tests", message: "Add tests?" },
            ],
            actions: [
              () => new Promise((resolve) => setTimeout(resolve, 2000, "formatted")),
              { type: "add", path: "src/{{name}}.js", template: "export {};" },
            ],
          });
        };`,
    },
    moments: [
      [run("plop", PATIENTLY), input("choose a generator", "A component")],
      [press("Down"), input("❯ component")],
      [press("Enter"), input("Component name")],
      [send("Basket"), input("Extras", "stories")],
      [press("Space Enter"), input("Add tests?")],
      [send("y"), done(0, "src/Basket.js")],
    ],
  },
];

export const TOOLS = [
  {
    name: "keytool",
    check: "keytool -help 2>&1",
    moments: [
      [
        run("keytool -genkeypair -keyalg RSA -keysize 4096 -dname CN=shop -alias shop -keystore keys.p12", PATIENTLY),
        secret("Enter keystore password:"),
      ],
      [send("open-sesame"), secret("Re-enter new password:")],
      [send("open-sesame", PATIENTLY), done(0, "Generating")],
      [
        run("keytool -exportcert -alias shop -keystore keys.p12 -storepass open-sesame -file shop.crt", PATIENTLY),
        done(0, "Certificate stored"),
      ],
      [
        run("keytool -importcert -file shop.crt -keystore trust.p12 -storepass open-sesame", PATIENTLY),
        input("Trust this certificate?"),
      ],
      [send("yes"), done(0, "Certificate was added")],
    ],
  },
  {
    name: "restic",
    check: "restic version",
    env: { RESTIC_REPOSITORY: "backups" },
    moments: [
      [run("restic init"), secret("enter password for new repository:")],
      [send("open-sesame"), secret("enter password again:")],
      [send("open-sesame", PATIENTLY), done(0, "created restic repository")],
      [run("restic snapshots"), secret("enter password for repository:")],
      [send("wrong-word"), secret("Try again", "enter password for repository:")],
      [send("open-sesame"), done(0, "opened")],
    ],
  },
  {
    name: "tofu",
    files: {
      "main.tf": `
        variable "fruit" { description = "What the shop sells" }
        resource "terraform_data" "shop" {
          input = var.fruit
          provisioner "local-exec" { command = "sleep 2" }
        }`,
    },
    moments: [
      [run("tofu init", PATIENTLY), done(0, "successfully initialized")],
      [run("tofu apply"), input("var.fruit", "Enter a value:")],
      [send("apples"), input("Only 'yes' will be accepted", "Enter a value:")],
      [send("yes"), done(0, "Apply complete!")],
      [run("tofu destroy -var fruit=apples"), input("really want to destroy", "Enter a value:")],
      [send("no"), done(1, "Destroy cancelled")],
    ],
  },
  {
    name: "sftp",
    check: "command -v sftp",
    prepare: `
      head -c 1000000 /dev/zero >stock.bin
      ${startSshd("Subsystem sftp internal-sftp")}
      printf '%s\\n' "Port $PORT" "IdentityFile $HOME/key" "IdentityAgent none" "UserKnownHostsFile $HOME/hosts" >config`,
    moments: [
      [run("sftp -F config -l 3500 tester@127.0.0.1"), input("continue connecting")],
      [send("yes"), secret("Enter passphrase for key")],
      [send("open-sesame"), input("Connected to", "sftp>")],
      [send("put stock.bin"), input("100%", "sftp>")],
      [send("ls"), input("authorized", "sftp>")],
      [send("bye"), done(0)],
    ],
  },
];

export const PROMPT_LIBRARIES = [
  {
    name: "questionary",
    check: "python3 -c 'import questionary'",
    files: {
      "form.py": `
        import questionary, time
        questionary.text("Service name").ask()
        questionary.password("Database password").ask()
        print("Looking up the regions"); time.sleep(2)
        region = questionary.select("Region", ["north", "south", "west"]).ask()
        print("answers:", region, questionary.confirm("Deploy now?").ask())`,
    },
    moments: [
      [run("python3 form.py"), input("Service name")],
      [send("shop"), secret("Database password")],
      [send("open-sesame"), input("Region", "west")],
      [press("Down"), input("» south")],
      [press("Enter"), input("Deploy now?")],
      [send("n"), done(0, "answers: south False")],
    ],
  },
];
