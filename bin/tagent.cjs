#!/usr/bin/env node
// The Node entry. Every branch is the same program. The bundles start sooner, where that matters or there is much to load.
const verb = process.argv[2];
if (verb === "pty" || verb === "box") require("./load-bundle.cjs")("pty");
else if (["serve", "mcp", "ask"].includes(verb)) require("./load-bundle.cjs")("sidecar", verb);
else void import("../dist/cli/main.js");
