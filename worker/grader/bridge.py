"""Calls the official harness, which is imported once.

The bridge listens on a socket, and grades the request of each connection in a process of its own. It never talks to
Docker: the container is the worker's, and what the harness does to it goes to the worker, one line of JSON for each call.
"""

import json
import math
import os
import select
import shlex
import shutil
import signal
import socket
import sys
import time
from pathlib import Path
from types import SimpleNamespace

# The harness imports these to download datasets and to run in Modal's cloud, neither of which `run_instance` does.
# They would take most of the bridge's time to load, and of its memory. So the imports below must come after this.
# ruff: noqa: E402
sys.modules["datasets"] = SimpleNamespace(Dataset=None, load_dataset=None, load_from_disk=None)
sys.modules["swebench.harness.modal_eval"] = SimpleNamespace(run_instances_modal=None, validate_modal_credentials=None)

from swebench.harness import constants, run_evaluation
from swebench.harness.grading import get_eval_report
from swebench.harness.log_parsers import PARSER_REGISTRY
from swebench.harness.utils import make_test_spec

MODEL = "swetrial"
FULL_DISK = "No space left on device"
FULL_DISK_BYTES = 100_000_000


class Container:
    """All that the harness uses of a container. The calls are those of `HarnessCall` in bridge.ts."""

    def __init__(self, container_id, worker):
        self.id = container_id
        self.worker = worker
        self.apply_status = None

    def start(self):
        """The worker has started it."""

    def copy_in(self, source, target):
        self.call(kind="copy", source=str(source.resolve()), target=str(target))

    def exec_run(self, command, workdir="/", user=None):
        words = shlex.split(command) if isinstance(command, str) else command
        status = self.call(kind="run", words=words, folder=workdir)["status"]
        if self.apply_status is None and words[:2] == ["git", "apply"]:
            self.apply_status = status
        # The harness only logs this output, but fails on any that is not UTF-8.
        return SimpleNamespace(exit_code=status, output=last_output().encode())

    def run_tests(self, command, _seconds):
        """The worker times them, since the harness's timer also counts time that the tests were not given."""
        start = time.time()
        timed_out = self.call(kind="test", command=command)["timed_out"]
        return last_output(), timed_out, time.time() - start

    def disk_is_full(self):
        free = self.exec_run("stat -f -c '%a %S' /")
        return free.exit_code == 0 and math.prod(map(int, free.output.split())) < FULL_DISK_BYTES

    def call(self, **request):
        print(json.dumps(request), file=self.worker, flush=True)
        return json.loads(self.worker.readline())


# The harness's four uses of Docker. Its "client" is the container itself.
run_evaluation.create_container = lambda _spec, container, _run_id, _logger: container
run_evaluation.copy_to_container = Container.copy_in
run_evaluation.exec_run_with_timeout = Container.run_tests
run_evaluation.cleanup_container = lambda *_: None


def last_output():
    return Path("output").read_bytes().decode(errors="replace")


def grade(request, container):
    spec = make_test_spec(request["task"])
    if spec.log_parser not in PARSER_REGISTRY or spec.eval_type not in [kind.value for kind in constants.EvalType]:
        raise ValueError(f"It knows no log_parser {spec.log_parser!r} with eval_type {spec.eval_type!r}.")
    prediction = {"instance_id": spec.instance_id, "model_name_or_path": MODEL, "model_patch": request["patch"]}
    run_id = Path.cwd().name
    graded = run_evaluation.run_instance(spec, prediction, container, run_id, request["seconds"])
    logs = constants.RUN_EVALUATION_LOG_DIR / run_id / MODEL / spec.instance_id
    if graded and graded[1][spec.instance_id]["resolved"]:
        return "resolved", logs
    if any(FULL_DISK in read(path) for path in logs.iterdir()) and container.disk_is_full():
        raise OSError(FULL_DISK)
    return "unresolved" if graded else why_no_report(spec, prediction, logs, container), logs


def why_no_report(spec, prediction, logs, container):
    """Gives the outcome where the patch is to blame, and raises where it is not."""
    log = read(logs / constants.LOG_INSTANCE)
    output = logs / constants.LOG_TEST_OUTPUT
    if not output.exists():
        # `git apply` rejects a patch with 1 or 128. Any other status means that it was missing or killed.
        rejected = container.apply_status in (1, 128) and not (logs / "eval.sh").exists()
        if rejected and f"INFO - {constants.APPLY_PATCH_FAIL}" in log:
            return "did_not_apply"
    elif read(output).endswith(" seconds exceeded."):
        return "timed_out"
    elif breaks_log_parser(spec, prediction, output):
        return "unresolved"
    errors = [line.partition(" - ERROR - ")[2] for line in log.splitlines() if " - ERROR - " in line]
    raise RuntimeError(errors[-1] if errors else f"`git apply` ended with status {container.apply_status}.")


def breaks_log_parser(spec, prediction, output):
    try:
        get_eval_report(spec, prediction, output, include_tests_status=True)
    except (LookupError, ValueError, AttributeError, TypeError, AssertionError):
        return True
    return False


def read(path):
    return path.read_text(errors="replace")


def serve(connection):
    worker = connection.makefile("rw")
    request = json.loads(worker.readline())
    os.chdir(request["folder"])
    try:
        outcome, logs = grade(request, Container(request["container"], worker))
        ending = {"kind": "verdict", "outcome": outcome, "logs": str(logs.resolve())}
    except Exception as error:  # noqa: BLE001 - the worker reports it
        ending = {"kind": "fault", "message": str(error) or repr(error)}
    print(json.dumps(ending), file=worker, flush=True)


def listen(address):
    server = socket.create_server(address, family=socket.AF_UNIX, backlog=socket.SOMAXCONN)
    print("listening", flush=True)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    # The input ends when the worker is gone or done.
    while sys.stdin not in select.select([sys.stdin, server], [], [])[0]:
        connection, _ = server.accept()
        # Gradings of one task cannot share a process: they would share a logger.
        if os.fork() == 0:
            try:
                serve(connection)
            finally:
                os._exit(0)
        connection.close()


def main(address):
    try:
        listen(address)
    finally:
        # The bridge leads a process group, which holds every grading.
        signal.signal(signal.SIGTERM, signal.SIG_IGN)
        os.killpg(os.getpid(), signal.SIGTERM)
        shutil.rmtree(Path(address).parent, ignore_errors=True)


if __name__ == "__main__":
    main(sys.argv[1])
