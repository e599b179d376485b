// What a caller spawns when no sidecar is running.
require("./load-bundle.cjs")("sidecar");
