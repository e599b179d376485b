// A program that passes the terminal on to another.
import { done, input, run, secret, send } from "../../moments.js";

const PROMPT = /[$#] ?$/m;

export const RELAYS = [
  {
    name: "dtach",
    moments: [
      [run("dtach -c $TMPDIR/socket bash --norc"), input(PROMPT)],
      [send("printf 'Unpacking: '; sleep 2; expr 111 \\* 7"), input("777", PROMPT)],
      [send("printf '%s it? (y/n) ' Keep; read answer"), input("Keep it? (y/n)")],
      [send("y"), input(PROMPT)],
      [send("printf 'Vault %s: ' password; read -s word; sleep 1; expr 111 \\* 8"), secret("Vault password:")],
      [send("open-sesame"), input("888", PROMPT)],
      [send("exit"), done(0, "dtach terminating")],
    ],
  },
];
