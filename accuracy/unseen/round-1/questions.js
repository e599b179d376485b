// Commands that stop for a few questions.
import { done, input, PATIENTLY, press, run, secret, send } from "../../moments.js";

export const SCAFFOLDERS = [
  {
    name: "copier",
    files: {
      "template/copier.yml": `
        project: { type: str, help: "What is your project called?" }
        license: { type: str, help: "Pick a license", choices: [MIT, Apache, GPL] }
        token: { type: str, help: "Deploy token", secret: true, default: "" }
        docs: { type: bool, help: "Add documentation?", default: true }
        _tasks: ["sleep 2"]
        _message_after_copy: "Created {{ project }} under {{ license }}"`,
      "template/README.md.jinja": "{{ project }}",
    },
    moments: [
      [run("copier copy --trust template project", PATIENTLY), input("What is your project called?")],
      [send("sample"), input("Pick a license", "GPL")],
      [press("Down"), input("» Apache")],
      [press("Enter"), secret("Deploy token")],
      [send("open-sesame"), input("Add documentation?")],
      [press("n"), done(0, "Created sample under Apache")],
    ],
  },
  {
    name: "create-next-app",
    env: { NEXT_TELEMETRY_DISABLED: "1" },
    // Its check for updates stays on loopback.
    prepare: 'echo "registry=http://127.0.0.1:$PORT/" >.npmrc',
    moments: [
      [run("create-next-app", PATIENTLY), input("What is your project named?")],
      [send("sample"), input("recommended Next.js defaults?", "customize settings")],
      [press("Down Enter"), input("Would you like to use TypeScript?")],
      [press("Enter"), input("Which linter", "Biome")],
      [press("Ctrl+C"), done(1)],
      [run("create-next-app --skip-install --disable-git sample"), done(0, "Success!")],
    ],
  },
];

export const TOOLS = [
  {
    name: "borg",
    files: { "notes/note.txt": "apples" },
    moments: [
      [run("borg init --encryption=repokey backups", PATIENTLY), secret("Enter new passphrase:")],
      [send("open-sesame"), secret("Enter same passphrase again:")],
      [send("open-sesame"), input("displayed for verification? [yN]")],
      [send("n"), done(0, "IMPORTANT")],
      [run("borg create --stats --content-from-command backups::first -- sleep 2"), secret("Enter passphrase for key")],
      [send("open-sesame"), done(0, "Archive name: first")],
    ],
  },
  {
    name: "cpan",
    check: "perl -MCPAN -e 1",
    // With a place to install to, it asks every user the same questions.
    env: { PERL_MM_OPT: "INSTALL_BASE=perl5" },
    moments: [
      [run("cpan", PATIENTLY), input("configure as much as possible automatically? [yes]")],
      [send("no"), input("CPAN build and cache directory?")],
      [send(""), input("Download target directory?")],
      [send(""), input("Directory where the build process takes place?")],
      [press("Ctrl+C"), done(130)],
    ],
  },
  {
    name: "ftp",
    check: "command -v ftp",
    files: {
      // The server takes 2 s to list a directory.
      "server.py": `
        import os, time
        from pyftpdlib import authorizers, handlers, servers
        class Slow(handlers.FTPHandler):
            authorizer = authorizers.DummyAuthorizer()
            def ftp_LIST(self, path):
                time.sleep(2)
                return super().ftp_LIST(path)
        Slow.authorizer.add_user("tester", "open-sesame", "public")
        servers.FTPServer(("127.0.0.1", int(os.environ["PORT"])), Slow).serve_forever()`,
      "public/apples.txt": "russet",
    },
    prepare: `
      /usr/bin/python3 server.py 2>log &
      until grep -q 'starting FTP server' log; do kill -0 $!; sleep 0.1; done`,
    moments: [
      [run("ftp 127.0.0.1 $PORT"), input("Name (127.0.0.1")],
      [send("tester"), secret("Password:")],
      [send("open-sesame"), input("Login successful", "ftp>")],
      [send("ls"), input("apples.txt", "ftp>")],
      [send("mget apples.txt"), input("mget apples.txt [anpqy?]?")],
      [send("y"), input("bytes received", "ftp>")],
      [send("bye"), done(0, "Goodbye")],
    ],
  },
  {
    name: "gocryptfs",
    prepare: "mkdir vault",
    moments: [
      [run("gocryptfs -init -scryptn 18 vault"), secret("Password:")],
      [send("open-sesame"), secret("Repeat:")],
      [send("open-sesame"), done(0, "created successfully")],
      [run("gocryptfs -passwd vault"), secret("Password:")],
      [send("open-sesame"), secret("enter your new password", "Password:")],
      [send("close-sesame"), secret("Repeat:")],
      [send("close-sesame"), done(0, "Password changed")],
    ],
  },
];
