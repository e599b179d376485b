// What a caller spawns when no sidecar is running.
require("./load-bundle.cjs")("sidecar", process.env.TAGENT_REHEARSAL ? "rehearsal" : "sidecar");
