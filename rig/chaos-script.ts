import { ensureDemoImage } from "../src/demo/image.ts";
import type { ModelRequest, ScriptedReply } from "../src/demo/model-server.ts";
import { playCommands, taskOf } from "../src/demo/model-server-script.ts";
import { demoFixes, demoTasks } from "../src/demo/tasks.ts";

export type Play = (request: ModelRequest, commands: string[]) => ScriptedReply;

/** Each makes something that no second run makes again, and prints its name. `check` passes only if it is still so. */
const UNREPEATABLE = [
  {
    kind: "file",
    make: "name=$(mktemp); echo note >$name",
    check: (name: string) => `grep -q note ${name}`,
  },
  {
    kind: "commit",
    make: 'git commit -q --allow-empty -m "$(date +%N)"; name=$(git rev-parse HEAD)',
    check: (name: string) => `[ $(git rev-parse HEAD) = ${name} ]`,
  },
  {
    kind: "package",
    make: `name=$(date +%N); mkdir -p /usr/lib/tool-$name ~/.config; echo $name >~/.config/tool
      echo 'cat ~/.config/tool' | install /dev/stdin /usr/lib/tool-$name/run; ln -s /usr/lib/tool-$name/run /usr/bin/tool`,
    check: (name: string) => `[ $(tool) = ${name} ]`,
  },
];
const SIGHTING = /made a (file|commit|package): ([\w/.]+)/g;

/**
 * Copies of the demo's tasks, and a scripted model that fixes every third one wrongly. It makes its fix only if the
 * names that it was shown still hold.
 */
export async function scriptedTasks(count: number, playIn: Play = playCommands) {
  const originals = demoTasks(await ensureDemoImage());
  const fixes = demoFixes();
  const copies = Array.from({ length: count }, () => originals)
    .flat()
    .slice(0, count);
  const tasks = copies.map((task, index) => ({
    ...task,
    instance_id: `${task.instance_id}-${index}`,
    problem_statement: `Copy ${index}. ${task.problem_statement}`,
  }));
  // A compaction drops the outputs, where a real model would note the names.
  const remembered = new Map<string, string>();

  function play(request: ModelRequest): ScriptedReply {
    const index = Number(/Copy (\d+)\./.exec(taskOf(request))?.[1]);
    const keyOf = (kind = "") => `${request.prompt_cache_key} ${index} ${kind}`;
    const history = request.messages.map(({ text }) => text).join("\n");
    for (const [, kind, name = ""] of history.matchAll(SIGHTING)) remembered.set(keyOf(kind), name);
    const checks = UNREPEATABLE.map(({ kind, check }) => check(remembered.get(keyOf(kind)) ?? "unseen"));
    const fix = fixes[copies[index]?.instance_id ?? ""]?.[index % 3 === 1 ? "wrong" : "right"];
    return playIn(request, [
      ...UNREPEATABLE.map(({ kind, make }) => `${make}; echo "made a ${kind}: $name"`),
      ...Array(4).fill("seq 1000 1700"),
      `${checks.join(" && ")} || exit\n${fix}`,
    ]);
  }
  return { tasks, play };
}
