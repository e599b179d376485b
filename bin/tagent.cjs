#!/usr/bin/env node
// The Node entry. Both branches are the same program; the first is bundled to start sooner.
if (process.argv[2] === "pty") require("./load-bundle.cjs")("pty");
else void import("../dist/cli/main.js");
