import { PYTHON } from "../install/bundles.ts";
import type { Recipe } from "./recipe.ts";

const HOME = "/swetrial/mini";

/** Its own command line, with the task from standard input. Left to itself, it would run commands in /bin/sh. */
const MAIN = `
import shlex, sys
from minisweagent.environments.local import LocalEnvironment
from minisweagent.run.mini import app

class BashEnvironment(LocalEnvironment):
    def execute(self, action, *args, **kwargs):
        command = "exec bash -c " + shlex.quote(action.get("command", ""))
        return super().execute({**action, "command": command}, *args, **kwargs)

app(["--task", sys.stdin.read(), *sys.argv[1:]])
`;

export const miniSweAgent: Recipe = {
  packages: ({ agent }) => ({ pip: { "mini-swe-agent": agent.version } }),
  // Its prompt for SWE-bench has the model write this file.
  litter: ["/patch.txt"],
  start: ({ agent, model }) => ({
    argv: [
      ...[PYTHON, "-I", `${HOME}/main.py`, "--yolo", "--exit-immediately", `--output=${HOME}/trajectory.json`],
      "--environment-class=__main__.BashEnvironment",
      `--model=${model.api === "messages" ? "anthropic" : "openai"}/${model.name}`,
      ...(model.api === "responses" ? ["--model-class=litellm_response"] : []),
      // Its settings for SWE-bench, with the plan's limits in place of its own.
      ...["--config=swebench.yaml", "--config=agent.step_limit=0", "--config=agent.cost_limit=0"],
      ...(agent.config ? [`--config=${HOME}/config.yaml`] : []),
      ...(agent.args ?? []),
    ],
    env: {
      MSWEA_CONFIGURED: "true",
      MSWEA_SILENT_STARTUP: 1,
      MSWEA_GLOBAL_CONFIG_DIR: HOME,
      MSWEA_COST_TRACKING: "ignore_errors",
      // The relay has no passing faults, so more tries would only put off a refusal's report by minutes.
      MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT: 2,
      LITELLM_LOCAL_MODEL_COST_MAP: "True",
    },
    files: { [`${HOME}/main.py`]: MAIN, [`${HOME}/config.yaml`]: agent.config ?? "" },
  }),
};
