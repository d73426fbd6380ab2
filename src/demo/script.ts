import type { Task } from "../formats/task.ts";
import type { Script } from "./model-server.ts";
import { playCommands, taskOf } from "./model-server-script.ts";
import { demoFixes } from "./tasks.ts";

/**
 * Explores at enough length to fill a small context, edits, and submits. Every third task gets a wrong fix, in every
 * arm alike: a script must not seem to show that one strategy is better.
 */
export function demoScript(tasks: readonly Task[]): Script {
  const fixes = demoFixes();
  return (request) => {
    const index = tasks.findIndex((task) => taskOf(request).includes(task.problem_statement));
    const fix = fixes[tasks[index]?.instance_id ?? ""];
    if (!fix) throw new Error("The scripted model knows only the demo's tasks.");
    return playCommands(request, [
      "cat README.md; ls -lR",
      "git log --patch",
      "grep -n '' lib/* tests/*",
      "bash -x bin/shellkit-test",
      `git blame ${fix.file}; git blame bin/shellkit-test`,
      index % 3 === 0 ? fix.wrong : fix.right,
      "bash -x bin/shellkit-test",
      "git diff",
      "shellkit-test",
    ]);
  };
}
