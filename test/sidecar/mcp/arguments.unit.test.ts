import { expect, test } from "vitest";
import { dropForeign } from "../../../src/sidecar/mcp/arguments.ts";

const FIELDS = ["id", "command", "timeout_ms", "until", "expect", "max_bytes", "diff", "enter", "forward"];

test.each(["wait_for_previous", "_trace"])("%s is dropped without a remark", (key) => {
  expect(dropForeign({ command: "ls", [key]: true }, FIELDS)).toEqual({ args: { command: "ls" }, ignored: [] });
});

test.each(["explanation", "description", "task_progress", "toolSummary", "call_id", "intent"])(
  "%s is dropped, and named",
  (key) => {
    expect(dropForeign({ command: "ls", [key]: "x" }, FIELDS)).toEqual({ args: { command: "ls" }, ignored: [key] });
  },
);

test.each([
  ...["comand", "untill", "timeout", "timeoutMs", "timout", "timeout_seconds", "maxbytes", "ID", "ids", "cmd"],
  ...["session", "sesion", "session_id", "terminalId", "name", "cwd", "workdir", "dir_path", "env", "dry_run"],
  ...["runtime", "mounts", "network", "secret", "kubernetes_namespace", "kubernetes_pod_template"],
])("%s is kept for validation to refuse", (key) => {
  expect(dropForeign({ [key]: "x" }, FIELDS)).toEqual({ args: { [key]: "x" }, ignored: [] });
});

test.each(["shell_id", "taskId", "job_name", "job"])(
  "%s may mean a session, so it is dropped only beside an id",
  (key) => {
    expect(dropForeign({ [key]: "web" }, FIELDS).args).toEqual({ [key]: "web" });
    expect(dropForeign({ id: "web", [key]: "web" }, FIELDS).args).toEqual({ id: "web" });
  },
);
