import { tryTasks } from "../api/try.ts";
import type { RunOptions } from "../controller/controller.ts";
import type { JournalEvent } from "../formats/journal.ts";
import { titleOf } from "../results/planned-trials.ts";
import { counted, dollars, words } from "../text/figures.ts";
import { plain } from "../text/terminal-text.ts";
import { withProgress } from "./progress-line.ts";

const SHOWN = { lines: 5, characters: 160 };

export default async function (
  name: string,
  tasks: string[],
  { arm: arms, ...options }: RunOptions & { arm?: string[] },
) {
  const trials = await withProgress(({ signal, onEvent }) =>
    tryTasks(name, tasks, {
      ...options,
      arms,
      signal,
      onEvent(event) {
        if (event.type !== "journal") return onEvent?.(event);
        for (const line of linesOf(event.event)) onEvent?.({ type: "note", text: `${event.title} | ${line}` });
      },
    }),
  );
  for (const { arm, result, folder, earlier } of trials) {
    const { outcome, exit_reason, measures, cost } = result;
    const how = `${words(exit_reason ?? "")} after ${counted(measures?.steps ?? 0, "step")}, ${dollars(cost)}`;
    console.log(plain(`${titleOf({ ...result, arm })}: ${words(outcome)} (${how})\n  ${folder}`));
    if (earlier) console.log("  It had run under these very settings. To pay for another run, delete that folder.");
  }
  console.error(`\nTried tasks stay out of any later formal draw. For an experiment: swetrial register ${name}`);
}

/** The gist of a step. The journal has all of it. */
function linesOf(event: JournalEvent): string[] {
  switch (event.type) {
    case "call":
      return event.purpose === "agent" ? startOf(event.reply.text) : [];
    case "action": {
      const status = event.timed_out ? ["[timed out]"] : event.exit_code ? [`[exit code ${event.exit_code}]`] : [];
      const output = [...startOf(event.output), ...status].map((line) => `    ${line}`);
      return [...startOf(event.command === null ? `> ${event.tool}` : `$ ${event.command}`), ...output];
    }
    case "call_failed":
      return startOf(`A call failed: ${event.message}`);
    case "compaction":
      return [`The context is compacted (${event.method}).`];
    case "exit":
      return ["Grading the patch."];
    default:
      return [];
  }
}

function startOf(text: string): string[] {
  const lines = text.trim() === "" ? [] : text.trimEnd().split("\n");
  const more = lines.length > SHOWN.lines ? [`[${counted(lines.length - SHOWN.lines, "more line")}]`] : [];
  return [...lines.slice(0, SHOWN.lines).map((line) => line.slice(0, SHOWN.characters)), ...more];
}
