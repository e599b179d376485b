// Follows a program's output as it comes.
import { connect } from "tagent";

const term = await (await connect()).start({ shell: "sh", args: ["-c", "echo building; exit 3"] });
for await (const event of term.events()) {
  if (event.type === "output") process.stdout.write(event.text);
  if (event.type === "exit") console.log(`It ended with ${event.exit_code}`);
}
await term.stop();
