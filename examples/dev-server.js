// Starts a server, waits until it is ready, uses it and interrupts it, without a sleep.
import { connect } from "tagent";

const term = await (await connect()).start();
try {
  const { matched } = await term.run("python3 -m http.server 0 --bind 127.0.0.1", { until: "http://[\\d.:]+/" });
  const response = await fetch(matched, { method: "HEAD" });
  console.log(`The server answered ${response.status}`);
  await term.press("Ctrl+C");
} finally {
  await term.stop();
}
