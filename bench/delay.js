// A ProxyCommand for ssh that makes the host seem further away: `node delay.js HOST PORT ROUND_TRIP_MS`.
import { connect } from "node:net";

const [host, port, roundTripMs] = process.argv.slice(2);
const later = (work) => setTimeout(work, roundTripMs / 2);
const socket = connect({ host, port, noDelay: true });
process.stdin.on("data", (chunk) => later(() => socket.write(chunk))).on("end", () => later(() => socket.end()));
socket.on("data", (chunk) => later(() => process.stdout.write(chunk))).on("close", () => later(() => process.exit()));
