"""The tasks of the working folder, for Inspect. The scorer leaves each verdict in a file there."""

import json
from pathlib import Path

from inspect_ai import Task, task
from inspect_ai.agent import react
from inspect_ai.dataset import Sample
from inspect_ai.scorer import Score, mean, scorer
from inspect_ai.tool import bash
from inspect_ai.util import sandbox
from verdicts import is_resolved, read_tasks


@task
def own_agent():
    return solved_by(react(tools=[bash(timeout=180)]))


@task
def codex(version: str):
    from inspect_swe import codex_cli
    from inspect_swe._codex_cli import agentbinary

    # It would otherwise download this list of models, of which it ships a copy.
    agentbinary._cached_catalog_path(version).write_text(json.dumps(agentbinary.BUNDLED_CODEX_CATALOG))
    switched_off = ["check_for_update_on_startup", "feedback.enabled", "features.plugins", "features.apps"]
    return solved_by(
        codex_cli(
            version="sandbox",
            model_config="scripted",
            web_search="disabled",
            home_dir="/root/.codex",
            config_overrides=dict.fromkeys(switched_off, "false"),
        )
    )


def solved_by(agent):
    samples = [
        Sample(
            id=row["instance_id"],
            input=row["problem_statement"],
            metadata=row,
            sandbox=("docker", str(Path(f"{row['instance_id']}.compose.yaml").resolve())),
        )
        for row in read_tasks("tasks.jsonl")
    ]
    return Task(dataset=samples, solver=agent, scorer=harness_verdict(), message_limit=100)


@scorer(metrics=[mean()])
def harness_verdict():
    """Five calls into the agent's container, as in the scorer of inspect_evals, which needs an older harness."""

    async def score(state, _target):
        row, container = state.metadata, sandbox()
        await container.exec(["bash", "-c", f"git add -A && git diff --cached {row['base_commit']} >/tmp/patch"])
        patch = await container.read_file("/tmp/patch")
        await container.write_file("/tmp/eval.sh", row["eval_script"])
        await container.exec(["bash", "-c", "bash /tmp/eval.sh >/tmp/output 2>&1"])
        output = Path(f"{state.sample_id}.output")
        output.write_bytes(await container.read_file("/tmp/output", text=False))
        resolved = is_resolved(row, output)
        Path(f"{state.sample_id}.verdict").write_text(json.dumps(resolved))
        return Score(value=float(resolved), answer=patch)

    return score
