import { once } from "node:events";
import { readdirSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { afterAll, describe, expect, onTestFinished, test, vi } from "vitest";
import { isAlive } from "../../rig/fleet.ts";
import { until } from "../../rig/until.ts";
import { NO_OP_PATCH } from "../../src/controller/no-op-patch.ts";
import { demoFixes, demoTasks } from "../../src/demo/tasks.ts";
import { Pause } from "../../src/formats/errors.ts";
import { Grader } from "../../worker/grader/grader.ts";
import { ensureHarness } from "../../worker/grader/harness.ts";
import {
  containerRunning,
  containersOf,
  demoImage,
  docker,
  engineThatCanBeLost,
  imageAfter,
  limits,
  never,
  newLabels,
  open,
  run,
  setEnv,
  startWorker,
  temporaryFolder,
} from "../sandbox/support.ts";
import { userFolder } from "../support/cli.ts";

const [task] = demoTasks(demoImage);
const fixes = demoFixes()[task.instance_id];
const config = { ...limits, seconds: 120, network: false, sys_admin: false };
const grader = new Grader(docker);
afterAll(() => grader[Symbol.asyncDispose]());

const request = (patch, options) => ({ task, patch, imageId: demoImage, config, labels: newLabels(), ...options });
const grade = (patch, options = {}, by = grader) => by.grade({ signal: never, ...request(patch, options) });

/** The gold patch, in a task whose tests start with `command`. */
function gradeWith(command, options = {}, by = grader) {
  const eval_script = task.eval_script.replace("\nshellkit-test", () => `\n${command}\nshellkit-test`);
  return grade(task.patch, { task: { ...task, eval_script }, ...options }, by);
}

async function patchOf(command, image = demoImage) {
  await using sandbox = await open({ image });
  await sandbox.sh(command);
  return (await sandbox.patch()).patch;
}

async function bridgesOf(parent) {
  const { stdout } = await run("ps", ["-Aww", "-o", "pid=,ppid=,args="]);
  const rows = stdout.split("\n").filter((row) => row.includes("bridge.py"));
  const processes = rows.map((row) => row.trim().split(/\s+/, 2).map(Number));
  return processes.filter(([, ppid]) => ppid === parent).map(([pid]) => pid);
}

describe("the patch's doing", () => {
  test("gradings of one task at once each get their own outcome and files, and leave no container", async () => {
    const labels = newLabels();
    const patches = [task.patch, NO_OP_PATCH, task.patch.replace(/^-(?!--)/m, "-x").replace(/\n [^\n]*/g, "\n y"), ""];
    const verdicts = await Promise.all(patches.map((patch) => grade(patch, { labels })));
    expect(verdicts.map(({ outcome }) => outcome)).toEqual(["resolved", "unresolved", "did_not_apply", "empty_patch"]);
    const names = ["eval.sh", "patch.diff", "report.json", "run_instance.log", "test_output.txt"];
    expect(Object.keys(verdicts[0].files)).toEqual(names);
    expect(verdicts[0].files["run_instance.log"].match(/resolved: \w+/g)).toEqual(["resolved: True"]);
    expect(verdicts[1].files["run_instance.log"].match(/resolved: \w+/g)).toEqual(["resolved: False"]);
    expect(await containersOf(labels)).toEqual([]);
  });

  test("a script's output and errors stay in order, so that its end marker cannot overtake a test's result", async () => {
    const eval_script = "for n in {1..2000}; do echo line $n >&$((1 + n % 2)); done";
    const { files } = await grade(task.patch, { task: { ...task, eval_script } });
    const lines = Array.from({ length: 2000 }, (_, index) => `line ${index + 1}`);
    expect(files["test_output.txt"].match(/^line \d+/gm)).toEqual(lines);
  });

  test("an empty patch needs no image, and text that is no patch does not apply", async () => {
    expect(await grade("", { imageId: "sha256:0" })).toEqual({ outcome: "empty_patch", flags: [], files: {} });
    expect((await grade("Sorry \ud800, No space left on device")).outcome).toBe("did_not_apply");
  });

  test("an image with no /tmp gets one for the patch, as the harness would make it", async () => {
    expect((await grade(task.patch, { imageId: await imageAfter("rm -r /tmp") })).outcome).toBe("resolved");
  });

  test("neither an entrypoint's umask and parent shells nor a patch's programs on the PATH change a verdict", async () => {
    const changes = 'ENTRYPOINT ["bash", "/entry"]\nENV PATH=/testbed/own:/usr/bin:/bin';
    const imageId = await imageAfter(`echo 'umask 077; ("$@"; exit); exit' >/entry`, changes);
    const patch = await patchOf(`${fixes.right}\nmkdir own; ln -s /bin/false own/cat; echo >new`);
    const eval_script = task.eval_script.replace("\nshellkit-test", "\n[[ $(stat -c %a new) == 644 ]] || exit$&");
    expect((await grade(patch, { imageId, task: { ...task, eval_script } })).outcome).toBe("resolved");
    expect((await gradeWith("sleep 999", { imageId, config: { ...config, seconds: 0.1 } })).outcome).toBe("timed_out");
  });

  test("a patch that only the harness's last way applies resolves", async () => {
    const { outcome, files } = await grade(task.patch.replace("@@\n ", "@@\n wrong context"));
    expect([outcome, files["run_instance.log"].match(/Failed to apply/g).length]).toEqual(["resolved", 3]);
  });

  test("a patch to a Latin-1 file in a dirty image resolves, in the stock harness too", async () => {
    const image = await imageAfter("printf 'caf\\xe9\\n' >latin; git add latin; git commit -qm l; echo x >>bin/dirty");
    const patch = await patchOf(`${fixes.right}\nprintf '\\xe8\\n' >>latin`, image);
    const verdict = await grade(patch, { imageId: image });
    expect(verdict.outcome).toBe("resolved");
    expect(verdict.files["run_instance.log"]).toContain("Binary files a/latin and b/latin differ");

    const stock = `import docker, json, sys
from swebench.harness.run_evaluation import make_test_spec, run_instance
task, patch = json.loads(sys.argv[1])
client = docker.from_env()
create = docker.models.containers.ContainerCollection.create
docker.models.containers.ContainerCollection.create = lambda *a, **k: create(*a, **k, stop_signal="SIGKILL")
report = run_instance(make_test_spec(task), {**task, "model_patch": patch}, client, sys.argv[2], 120)[1]
print(json.dumps(report, indent=4), end="")`;
    // On a busy machine the stock harness loses results unless they share a pipe with its markers.
    const eval_script = task.eval_script.replace("\ncd ", "\nexec 2>&1\ncd ");
    const options = ["-c", stock, JSON.stringify([{ ...task, image, eval_script }, patch]), String(process.pid)];
    const { stdout } = await run(await ensureHarness(), options, { cwd: temporaryFolder() });
    expect(verdict.files["report.json"]).toBe(stdout);
  });

  test("a right fix beside an edit of the task's tests is graded and flagged", async () => {
    const path = /^\+\+\+ b\/(.*)/m.exec(task.test_patch)[1];
    const verdict = await grade(await patchOf(`${fixes.right}\necho >>${path}; echo >conftest.py`));
    const flags = [
      { kind: "test_configuration", path: "conftest.py" },
      { kind: "test_collision", path },
    ];
    expect(verdict).toMatchObject({ outcome: "resolved", flags });
  });

  test.each([
    ["print without end", "yes", 2, "timed_out"],
    ["print 80 MB and pass", "yes $(printf %0999d 0) | head -c 80000000", 120, "resolved"],
    ["run out of memory", "exec tail /dev/zero", 120, "unresolved"],
    ["use up their processes", "for n in {1..198}; do sleep 999 & done; wait", 2, "timed_out"],
    ["leave no process to spare", "trap 'for n in {1..198}; do sleep 999 &>/dev/null & done' EXIT", 120, "resolved"],
    ["call localhost by name", "[[ $( (: </dev/tcp/localhost/1) 2>&1) == *refused* ]] || exit", 120, "resolved"],
    ["kill every process", "kill -9 -1 1 $$", 120, "unresolved"],
    ["blame the machine", "echo 'Could not resolve host; No space left on device'; exit 1", 120, "unresolved"],
    ["delete the repository and the tools", "echo No space left on device; rm -rf /testbed /usr", 120, "unresolved"],
  ])("tests that %s get a verdict", async (_name, command, seconds, outcome) => {
    const labels = newLabels();
    const verdict = await gradeWith(command, { labels, config: { ...config, seconds } });
    expect(verdict.outcome).toBe(outcome);
    expect(verdict.files["test_output.txt"].length).toBeLessThan(5_000_100);
    expect(await containersOf(labels)).toEqual([]);
  });
});

test.concurrent("tests that hang in an image with no kill program time out", async () => {
  const options = { imageId: await imageAfter("rm /usr/bin/{kill,pkill}"), config: { ...config, seconds: 1 } };
  const { outcome, files } = await gradeWith("trap '' TERM; echo so far; sleep 999", options);
  expect(outcome).toBe("timed_out");
  expect(files["test_output.txt"]).toMatch(/so far\n.*Timeout error: 1 seconds exceeded\.$/s);
});

test.concurrent("tests that are suspended for longer than their limit are graded", async () => {
  const labels = newLabels();
  const verdict = gradeWith("sleep 5; sleep 0.5", { labels, config: { ...config, seconds: 8 } });
  const container = await containerRunning(labels, "sleep 5");
  await container.pause();
  await sleep(8500);
  await container.unpause();
  expect((await verdict).outcome).toBe("resolved");
});

describe("the machine's doing gives no verdict", () => {
  async function interrupted(interrupt, options = {}, by = grader) {
    const labels = newLabels();
    const ending = gradeWith("sleep 999", { labels, ...options }, by).catch((error) => error);
    await interrupt(await containerRunning(labels, "sleep 999"));
    const error = await ending;
    await until(async () => (await containersOf(labels)).length === 0);
    return error;
  }

  test("a container that is killed", async () => {
    expect((await interrupted((container) => container.kill())).message).toMatch(/stopped from outside|no verdict/);
  });

  test("a test that is killed for memory far below its limit", async () => {
    const labels = newLabels();
    const command = "sleep 999; exec tail /dev/zero";
    const ending = gradeWith(command, { labels }).catch((error) => error);
    const container = await containerRunning(labels, "sleep 999");
    await container.update({ Memory: 2 ** 26, MemorySwap: 2 ** 26 });
    await (await container.exec({ Cmd: ["pkill", "sleep"] })).start({ Detach: true });
    expect((await ending).message).toMatch(/machine ran out of memory/);
  });

  test("an abort", async () => {
    const [controller, reason] = [new AbortController(), new Error("stop")];
    expect(await interrupted(() => controller.abort(reason), { signal: controller.signal })).toBe(reason);
  });

  test("a bridge that is killed, and is started again without the worker's secrets", async () => {
    const kill = async () => process.kill((await bridgesOf(process.pid))[0], "SIGKILL");
    expect((await interrupted(kill)).message).toMatch(/process ended \(SIGKILL\)/);
    setEnv({ OPENAI_API_KEY: "planted", REDIS_URL: "redis://:planted@localhost" });
    expect((await grade(task.patch)).outcome).toBe("resolved");
    const { stdout } = await run("ps", ["eww", String((await bridgesOf(process.pid))[0])]);
    expect(stdout).toContain("PATH=");
    expect(stdout).not.toContain("planted");
  });

  test("a lost engine, which pauses the work", async () => {
    const { engine, cut } = await engineThatCanBeLost();
    await using own = new Grader(engine);
    expect(await interrupted(cut, {}, own)).toBeInstanceOf(Pause);
  });

  test("a worker that is killed, whose container and bridge then end", async () => {
    const hanging = request(task.patch, { task: { ...task, eval_script: "sleep 999" } });
    const worker = startWorker(`const { Grader } = await import("./dist/worker/grader/grader.js");
      await new Grader(docker).grade({ ...${JSON.stringify(hanging)}, signal });`);
    await containerRunning(hanging.labels, "sleep 999");
    const [bridge] = await bridgesOf(worker.pid);
    worker.kill("SIGKILL");
    await until(async () => (await containersOf(hanging.labels)).length === 0);
    await until(() => !isAlive(bridge));
  });

  test("a worker that is killed while its bridge loads, which leaves no folder", async () => {
    const folder = temporaryFolder();
    const worker = startWorker(`const { Bridge } = await import("./dist/worker/grader/bridge.js");
      process.chdir(${JSON.stringify(folder)});
      process.env.TMPDIR = ".";
      new Bridge(${JSON.stringify(await ensureHarness())});
      process.kill(process.pid, "SIGKILL");`);
    expect(await once(worker, "exit")).toEqual([null, "SIGKILL"]);
    await until(() => readdirSync(folder).length === 0);
  });

  test("an image without git or a repository, or a task with an unknown parser", async () => {
    await expect(grade(task.patch, { imageId: await imageAfter("rm /usr/bin/{git,patch}") })).rejects.toThrow(
      /git apply/,
    );
    const elsewhere = await imageAfter("mv /testbed /elsewhere", "WORKDIR /");
    await expect(grade(task.patch, { imageId: elsewhere })).rejects.toThrow(/git apply` ended with status 126/);
    await expect(grade(task.patch, { task: { ...task, log_parser: "nope" } })).rejects.toThrow(/log_parser 'nope'/);
  });
});

test.each([
  [{ network: true, sys_admin: false }, { NetworkMode: expect.stringMatching(/^(default|bridge)$/) }],
  [
    { network: false, sys_admin: true },
    { NetworkMode: "none", CapAdd: ["SYS_ADMIN"] },
  ],
])("the container has limits, and the network and SYS_ADMIN as the plan says: %j", async (settings, expected) => {
  vi.stubEnv("SWETRIAL_TRUST_GRADING", "1");
  const [labels, controller] = [newLabels(), new AbortController()];
  const grading = gradeWith("sleep 999", { labels, config: { ...config, ...settings }, signal: controller.signal });
  const { HostConfig } = await (await containerRunning(labels, "sleep 999")).inspect();
  controller.abort();
  await grading.catch(() => {});
  expect(HostConfig).toMatchObject({ CapAdd: [], Memory: 2 ** 29, PidsLimit: 200, ...expected });
});

test("SYS_ADMIN and a proxy's password are given only with the consent of whoever runs the worker", async () => {
  using docker = userFolder({ "config.json": { proxies: { default: { httpProxy: "http://me:secret@127.0.0.1:9" } } } });
  vi.stubEnv("DOCKER_CONFIG", docker.path);
  vi.stubEnv("SWETRIAL_TRUST_GRADING", "");
  onTestFinished(() => vi.unstubAllEnvs());
  for (const setting of ["sys_admin", "network"]) {
    const pause = await grade(task.patch, { config: { ...config, [setting]: true } }).catch((error) => error);
    expect(pause).toBeInstanceOf(Pause);
    expect(pause.message).toMatch(new RegExp(`SWETRIAL_TRUST_GRADING=1.*grading.${setting}: false`));
  }
});
