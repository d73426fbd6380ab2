import type { ModelRequest } from "../../src/demo/model-server.ts";
import { taskOf } from "../../src/demo/model-server-script.ts";
import type { Task } from "../../src/formats/task.ts";

/** `idle` changes no behaviour, so the bug stays; `harmful` makes the right fix and then breaks its module. */
export type Fix = "right" | "idle" | "harmful";

/** Fifteen steps of the kind that agents take: look around, read, try Python, edit, and check the edit. */
export function commandsFor(task: Task, fix: Fix): string[] {
  const file = task.patch.match(/^\+\+\+ b\/(\S+)/m)?.[1];
  const project = task.repo.split("/")[1];
  const gold = `git apply <<'END_OF_PATCH'\n${task.patch}\nEND_OF_PATCH`;
  const edits = {
    right: gold,
    idle: `echo '# Looked at.' >> ${file}`,
    harmful: `${gold}\nsed -i -E 's/^( +)return .*[^[({,\\\\]$/\\1return None/' ${file}`,
  };
  return [
    "ls",
    "git log --oneline | head -5; git status --short",
    `ls $(dirname ${file})`,
    `grep -rn --include='*.py' "$(basename ${file} .py)" . | head -40`,
    `wc -l ${file}`,
    `sed -n 1,120p ${file}`,
    `grep -n 'def \\|^class ' ${file}`,
    `sed -n 120,260p ${file}`,
    `echo 'import ${project}; print(${project}.__version__)' > /tmp/try.py`,
    "python /tmp/try.py",
    edits[fix],
    "git diff",
    `python -m py_compile ${file}`,
    "python /tmp/try.py",
    "git status --short",
  ];
}

export function taskAskedAbout(request: ModelRequest, tasks: readonly Task[]): Task {
  const words = (text: string) => text.replace(/\s+/g, " ").trim();
  const asked = words(taskOf(request));
  const task = tasks.find((task) => asked.includes(words(task.problem_statement)));
  if (!task) throw new Error("The request holds no task's problem statement.");
  return task;
}
