import { execFileSync } from "node:child_process";
import { cpSync, mkdtempSync, realpathSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { dockerHost, IMAGES } from "./docker.ts";
import { runClient } from "./engine.ts";

const NODE_IMAGE = "tagent-test-node";

/** The base image with this machine's own Node, npm, registry and certificates, so that no image has to be pulled. */
export function nodeImage(host = dockerHost ?? ""): string {
  if (process.platform !== "linux") return "node:22-trixie-slim";
  const output = (...argv: string[]): string => execFileSync(argv[0] ?? "", argv.slice(1), { encoding: "utf8" }).trim();
  const certificates = process.env.NODE_EXTRA_CA_CERTS;
  const dockerfile = [
    `FROM ${IMAGES.base}`,
    `LABEL tagent.test.node=${process.version}`,
    "COPY node /usr/local/bin/",
    "COPY npm /usr/local/lib/node_modules/npm",
    "RUN ln -s ../lib/node_modules/npm/bin/npm-cli.js /usr/local/bin/npm",
    `ENV npm_config_registry=${output("npm", "config", "get", "registry")}`,
    ...(certificates ? ["COPY certificates.pem /etc/", "ENV NODE_EXTRA_CA_CERTS=/etc/certificates.pem"] : []),
  ];
  const context = mkdtempSync(join(tmpdir(), "tagent-node-image-"));
  try {
    const npm = join(realpathSync(output("sh", "-c", "command -v npm")), "../..");
    cpSync(process.execPath, join(context, "node"));
    cpSync(npm, join(context, "npm"), { recursive: true, dereference: true });
    if (certificates) cpSync(certificates, join(context, "certificates.pem"), { dereference: true });
    writeFileSync(join(context, "Dockerfile"), dockerfile.join("\n"));
    runClient(host, ["build", "--tag", NODE_IMAGE, "--network=none", "--force-rm", context]);
  } finally {
    rmSync(context, { recursive: true, force: true });
  }
  return NODE_IMAGE;
}
