// Drives a Python REPL.
import { connect } from "tagent";

const term = await (await connect()).start({ shell: "python3" });
try {
  const { output } = await term.send("6 * 7");
  console.log(`Python says ${output.trim()}`);
} finally {
  await term.stop();
}
