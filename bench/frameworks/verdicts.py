"""The harness's verdict on the output of an eval script.

As a command, it takes a file of tasks and a file of output for each, and prints the verdicts as a JSON list.
"""

import json
import sys
from pathlib import Path

from swebench.harness.grading import get_eval_report
from swebench.harness.utils import make_test_spec


def read_tasks(file):
    return [json.loads(line) for line in Path(file).read_text().splitlines()]


def is_resolved(task, output_file):
    prediction = {"instance_id": task["instance_id"], "model_name_or_path": "scripted", "model_patch": "applied"}
    report = get_eval_report(make_test_spec(task), prediction, output_file, include_tests_status=False)
    return report[task["instance_id"]]["resolved"]


if __name__ == "__main__":
    print(json.dumps([is_resolved(*pair) for pair in zip(read_tasks(sys.argv[1]), sys.argv[2:], strict=True)]))
