import { expect, test } from "vitest";
import { readExperiment } from "../../src/experiment/experiment-file.ts";
import { resolveSettings } from "../../src/experiment/resolve.ts";
import { Experiment } from "../../src/formats/experiment.ts";
import { userFolder } from "../support/cli.ts";

function agentOf(arm, files = {}) {
  const file = { dataset: { source: "tasks.json" }, sample: { formal: 1 }, model: { name: "m" }, arms: { a: arm } };
  using folder = userFolder({ "experiments/x.yaml": file, ...files });
  return resolveSettings(readExperiment(new Experiment(folder.path, "x"), []), []).arms[0].config.agent;
}

const CODEX = { name: "codex", version: "0.177.4" };

test("an agent's options and the contents of its files are part of the plan", () => {
  const agent = { ...CODEX, config: "codex.toml", args: ["--color", 1], files: "own", env: {}, litter: [] };
  expect(agentOf({ agent }, { "codex.toml": "a = 1\r\n", "own/bin/run.sh": "ls\n" })).toEqual({
    ...CODEX,
    config: "a = 1\n",
    args: ["--color", "1"],
    files: { "bin/run.sh": { text: "ls\n" } },
  });
});

test.for([
  [{ agent: {} }, /needs a command, or a name: mini-swe-agent, codex, claude-code/],
  [{ agent: { name: "codex" } }, /needs a version\. swetrial was tested with codex 0/],
  [{ agent: { ...CODEX, version: "latest" } }, /one exact version/],
  [{ agent: { ...CODEX, version: "1.0.0 --registry=x" } }, /one exact version/],
  [{ agent: CODEX, model: { api: "chat" } }, /speaks the responses API.*does not translate/],
  [{ agent: { name: "claude-code", version: "2.1.358" } }, /set model\.api to messages/],
  [{ agent: { ...CODEX, command: "ls" } }, /agent\.name is for a named agent/],
  [{ agent: CODEX, context: { strategy: "handoff" } }, /context is for the built-in agent/],
  [{ agent: { command: "ls", npm: { "../../home": "1.0.0" } } }, /is not the name of a package/],
  [{ agent: { command: "ls", pip: { "--index-url": "1.0.0" } } }, /is not the name of a package/],
  [{ agent: { command: "ls", env: { "A; reboot": "1" } } }, /is not the name of a variable/],
  [{ agent: { command: "ls", files: ".." } }, /leads outside the project/],
])("%j is refused before the run", ([arm, message]) => {
  expect(() => agentOf(arm)).toThrow(message);
});
