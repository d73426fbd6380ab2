import { NPM_FOLDER } from "../install/bundles.ts";
import { RELAY_ADDRESS } from "../tunnel/tunnel.ts";
import { ASK_FOR_A_FIX, type Recipe } from "./recipe.ts";

const HOME = "/swetrial/codex";
const TARGETS = { x64: "x86_64-unknown-linux-musl", arm64: "aarch64-unknown-linux-musl" };

/** These go on the command line, so that the arm's own config.toml cannot undo them. */
const SETTINGS = {
  // Its built-in provider would try a WebSocket first.
  model_provider: "relay",
  "model_providers.relay.name": "relay",
  "model_providers.relay.base_url": `${RELAY_ADDRESS}/v1`,
  "model_providers.relay.env_key": "OPENAI_API_KEY",
  "model_providers.relay.wire_api": "responses",
  "model_providers.relay.stream_idle_timeout_ms": 86_400_000,
  web_search: "disabled",
  // A login shell would lose the task's PATH.
  allow_login_shell: false,
  check_for_update_on_startup: false,
  "analytics.enabled": false,
  "feedback.enabled": false,
  "features.plugins": false,
  "features.apps": false,
};

export const codex: Recipe = {
  packages: ({ agent, cpu }) => ({ npm: { "@openai/codex": `${agent.version}-linux-${cpu}` } }),
  preamble: ASK_FOR_A_FIX,
  start({ agent, model, cpu }, window) {
    const known = { model_context_window: window, model_reasoning_effort: model.reasoning_effort };
    const settings = Object.entries({ ...SETTINGS, ...known }).filter(([, value]) => value !== null);
    return {
      argv: [
        `${NPM_FOLDER}/@openai/codex/vendor/${TARGETS[cpu]}/bin/codex`,
        ...["exec", "--strict-config", "--dangerously-bypass-approvals-and-sandbox", "--ephemeral", "--json"],
        `--model=${model.name}`,
        ...settings.flatMap(([key, value]) => ["--config", `${key}=${JSON.stringify(value)}`]),
        ...(agent.args ?? []),
      ],
      env: { CODEX_HOME: HOME },
      files: { [`${HOME}/config.toml`]: agent.config ?? "" },
    };
  },
};
