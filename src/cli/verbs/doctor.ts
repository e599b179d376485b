import type { Command } from "commander";
import { type Context, type JsonFlag, print, verb } from "../context.ts";

const SIGN = { ok: "ok  ", warn: "warn", fail: "FAIL" };

export function doctorVerb(program: Command, context: Context): void {
  verb(
    program,
    "doctor",
    "Check Node, the PTY binding, shells, Docker, the image, ssh, Kubernetes, Redis and screenshots",
    ["tagent doctor"],
  ).action(async (flags: JsonFlag) => {
    const local = await context.local();
    const checks = await (await import("../checks.ts")).runChecks(local);
    const ok = checks.every(({ status }) => status !== "fail");
    const lines = checks.map(({ name, status, detail, remedy }) =>
      [`${SIGN[status]}  ${name.padEnd(10)} ${detail}`, remedy].filter(Boolean).join(`\n${" ".repeat(17)}`),
    );
    context.exitCode = ok ? 0 : 1;
    await print(context, flags, { ok, checks }, ...lines);
  });
}
