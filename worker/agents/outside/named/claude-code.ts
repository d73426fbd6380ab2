import { NPM_FOLDER } from "../install/bundles.ts";
import { ASK_FOR_A_FIX, type Recipe } from "./recipe.ts";

const HOME = "/swetrial/claude";
/** It would otherwise send a request again after five minutes, though the relay is only holding it. */
const PATIENCE_MS = 86_400_000;

export const claudeCode: Recipe = {
  packages: ({ agent, cpu }) => ({ npm: { [`@anthropic-ai/claude-code-linux-${cpu}`]: agent.version } }),
  preamble: ASK_FOR_A_FIX,
  start: ({ agent, model, cpu }, window) => ({
    argv: [
      `${NPM_FOLDER}/@anthropic-ai/claude-code-linux-${cpu}/claude`,
      ...["--print", "--dangerously-skip-permissions", "--no-session-persistence"],
      ...["--disallowedTools=WebSearch,WebFetch", "--output-format=stream-json", "--verbose"],
      `--model=${model.name}`,
      ...(agent.args ?? []),
    ],
    env: {
      CLAUDE_CONFIG_DIR: HOME,
      // As root, it skips permissions only in a sandbox.
      IS_SANDBOX: 1,
      CLAUDE_CODE_SHELL: "/bin/bash",
      CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC: 1,
      DISABLE_AUTOUPDATER: 1,
      CLAUDE_CODE_MAX_OUTPUT_TOKENS: model.max_output_tokens,
      CLAUDE_CODE_MAX_CONTEXT_TOKENS: window,
      API_TIMEOUT_MS: PATIENCE_MS,
      CLAUDE_STREAM_FIRST_BYTE_TIMEOUT_MS: PATIENCE_MS,
      CLAUDE_STREAM_IDLE_TIMEOUT_MS: PATIENCE_MS,
    },
    files: { [`${HOME}/settings.json`]: agent.config ?? "{}" },
  }),
};
