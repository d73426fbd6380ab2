import { PassThrough } from "node:stream";
import { text } from "node:stream/consumers";
import { expect, test } from "vitest";
import { ensureDemoImage } from "../../src/demo/image.ts";
import { demoFixes, demoTasks } from "../../src/demo/tasks.ts";
import { connectDocker } from "../../worker/docker/docker.ts";

async function inContainer(image, script) {
  const output = new PassThrough();
  const options = { HostConfig: { AutoRemove: true, NetworkMode: "none" } };
  const docker = await connectDocker();
  const [, printed] = await Promise.all([docker.run(image, ["bash", "-c", script], output, options), text(output)]);
  return printed.replaceAll("\r", "");
}

test("each bug fails its hidden test, the gold patch and the right fix mend it, and the wrong fix does not", async () => {
  const [image, again] = await Promise.all([ensureDemoImage(), ensureDemoImage()]);
  expect(again).toBe(image);
  const tasks = demoTasks(image);
  const attempts = tasks.flatMap((task) => {
    const { right, wrong } = demoFixes()[task.instance_id];
    const edits = ["", `git apply <<'GOLD'\n${task.patch}GOLD`, right, wrong];
    return edits.map((edit) => `git checkout -q .\n${edit}\n(${task.eval_script}) 2>/dev/null\necho ====\n`);
  });
  const logs = (await inContainer(image, attempts.join(""))).split("====");
  for (const task of tasks) {
    const [untouched, gold, right, wrong] = logs.splice(0, 4).map((log) => log.match(/(?<=^ok \d+ ).*/gm) ?? []);
    const all = [...task.PASS_TO_PASS, ...task.FAIL_TO_PASS];
    expect({ untouched, gold, right }).toEqual({ untouched: task.PASS_TO_PASS, gold: all, right: all });
    expect(wrong).not.toEqual(all);
  }
});
