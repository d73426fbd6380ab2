import { expect, test } from "vitest";
import { JournalEvent } from "../../src/formats/journal.ts";
import { bash, run as runTrial } from "../agent/support.ts";
import { open, run } from "./support.ts";

test("a trial that 0.1.0 paused goes on with what it has, and exactly when it is interrupted again", async () => {
  const journal = ["--wildcards", "*/formal/full/*/journal.jsonl"];
  const { stdout } = await run("tar", ["-xzOf", "tests/releases/0.1.0/paused.tar.gz", ...journal]);
  const old = stdout
    .trimEnd()
    .split("\n")
    .map((line) => JournalEvent.parse(JSON.parse(line)));
  const read = "cat NOTES /tmp/note /tmp/stamp";

  const first = await runTrial([bash(`date +%N >/tmp/stamp; ${read}`)], { events: old, openSandbox: open });
  const { output } = first.of("action").at(-1);
  expect(output).toMatch(/^a note\nkept\n\d+\n$/);

  const { events } = first.journal;
  const interrupted = events.slice(
    0,
    events.findLastIndex(({ type }) => type === "call"),
  );
  const second = await runTrial([bash(read)], { events: interrupted, openSandbox: open });
  expect([second.of("action").at(-1).output, second.of("restart"), second.requests.length]).toEqual([output, [], 2]);
  expect(second.exit.patch).toContain("+a note");
});
