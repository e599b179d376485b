import { execFileSync } from "node:child_process";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { expect, onTestFinished, test, vi } from "vitest";
import { EventLog } from "../../src/log/event-log.ts";
import { History } from "../../src/log/history.ts";
import { MIB } from "../../src/protocol/limits.ts";
import { OutputReader } from "../../src/pty/reader/output-reader.ts";
import { readOutput } from "../../src/sessions/output/output.ts";

const line = (number: number) => `${number} `.padEnd(1022, "x");
const range = (from: number, to: number) =>
  Array.from({ length: to - from + 1 }, (_, at) => `${line(from + at)}\n`).join("");

/** A session with one running command, which prints numbered lines of 1 KiB. Each event ends inside a redraw. */
function printing(logBytes: number) {
  const directory = mkdtempSync(join(tmpdir(), "tagent-test-"));
  const session = {
    record: { id: directory },
    log: new EventLog(directory, logBytes),
    history: new History(directory, logBytes),
  };
  onTestFinished(() => {
    session.log.close();
    rmSync(directory, { recursive: true });
  });
  session.history.record({ id: 1, after_seq: 0, size: { rows: 24, cols: 2000 } });
  let printed = 0;
  const print = (megabytes: number) => {
    for (const end = printed + 1024 * megabytes; printed < end; printed += 64) {
      const lines = range(printed + 1, printed + 64).replaceAll("\n", "\r\n");
      session.log.append({ type: "output", data: Buffer.from(`K${lines}busy\r\x1b[`.slice(printed ? 0 : 1)) });
    }
  };
  return { print, output: (query) => readOutput(session, query) };
}

test("once a long output is counted, any part of it costs a few megabytes of reading, also as it grows", async () => {
  const { print, output } = printing(512 * MIB);
  print(24);
  const total = 24 * 1024 + 1;
  expect(await output({ head: 0 })).toMatchObject({ total_lines: total });
  const write = vi.spyOn(OutputReader.prototype, "write");
  onTestFinished(() => write.mockRestore());
  const expectCheap = async (query, expected, most = 5) => {
    write.mockClear();
    expect((await output(query)).output).toBe(expected);
    expect(write.mock.calls.reduce((sum, [data]) => sum + data.length, 0)).toBeLessThan(most * MIB);
  };
  await expectCheap({ head: 2 }, range(1, 2));
  await expectCheap({ tail: 3 }, `${range(total - 2, total - 1)}busy`);
  await expectCheap({ from: 9000, head: 10, tail: 2 }, range(9008, 9009));
  await expectCheap({ from: total + 1, tail: 2 }, "");
  for (const from of [2024, 2025, 2026, 2048, 2049, 20_000])
    await expectCheap({ from, to: from + 1 }, range(from, from + 1));
  print(1);
  await expectCheap({ tail: 2 }, `${range(total + 1023, total + 1023)}busy`, 8);

  write.mockClear();
  let pages = 0;
  for (let next = { from: 1 }; next; pages++) {
    const page = await output({ ...next, max_bytes: 4 * MIB });
    expect(page.output.startsWith(line(next.from))).toBe(true);
    next = page.next;
  }
  expect([pages, write.mock.calls.length < 2 * 25 * 16]).toEqual([7, true]);
});

test("lines are counted anew when the log has dropped some", async () => {
  const { print, output } = printing(8 * MIB);
  print(6);
  expect(await output({ head: 1 })).toMatchObject({ output: range(1, 1), dropped: undefined });
  print(6);
  const { total_lines, dropped } = await output({ head: 0 });
  expect([dropped, total_lines < 9 * 1024]).toEqual([true, true]);
  expect((await output({ from: total_lines - 1, head: 1 })).output).toBe(range(12 * 1024, 12 * 1024));
});

test("context, numbers and pages give what grep gives", async () => {
  const directory = mkdtempSync(join(tmpdir(), "tagent-test-"));
  const session = {
    record: { id: directory },
    log: new EventLog(directory, MIB),
    history: new History(directory, MIB),
  };
  onTestFinished(() => rmSync(directory, { recursive: true }));
  const hits = [1, 2, 9, 12, 13, 20, 27, 40];
  const text = Array.from({ length: 40 }, (_, at) => `${hits.includes(at + 1) ? "Hit" : "line"} ${at + 1}\n`).join("");
  session.log.append({ type: "output", data: Buffer.from(text.replaceAll("\n", "\r\n")) });
  session.history.record({ id: 1, after_seq: 0, last_seq: 1, size: { rows: 24, cols: 80 } });
  const paged = async (query, first, max_bytes) => {
    let page = await readOutput(session, { ...query, ...first, max_bytes });
    let { output } = page;
    while (page.next) {
      page = await readOutput(session, { ...query, ...page.next, max_bytes });
      output += page.output;
    }
    return output;
  };
  const grep = (...flags) => execFileSync("grep", [...flags, "-i", "hit"], { input: text, encoding: "utf8" });
  for (const max_bytes of [1, 20, 45, MIB]) {
    for (const context of [0, 1, 2, 3, 50]) {
      const query = { grep: "hit", ignore_case: true, context };
      expect(await paged(query, {}, max_bytes)).toBe(grep(`-C${context}`));
      expect(await paged({ ...query, line_numbers: true }, {}, max_bytes)).toBe(grep("-n", `-C${context}`));
    }
    const query = { grep: "Hit", context: 2, line_numbers: true };
    expect(await paged(query, { head: 3 }, max_bytes)).toBe(grep("-n", "-C2", "-m3"));
    expect(await paged(query, { tail: 2 }, max_bytes)).toBe(grep("-n", "-C2").split("--\n").slice(-2).join("--\n"));
    expect(await paged(query, { from: 11, to: 14, tail: 1 }, max_bytes)).toBe("13:Hit 13\n14-line 14\n");
    expect(await paged(query, { tail: 0 }, max_bytes)).toBe("");
    expect(await paged({ line_numbers: true }, { tail: 2 }, max_bytes)).toBe("39:line 39\n40:Hit 40\n");
  }
  await expect(readOutput(session, { context: 1 })).rejects.toThrow("apply to a pattern");
  session.log.close();
});
