"""Calls the official harness, which is imported once.

Each line of input names a folder that holds request.json. The bridge grades it in a process of its own, writes
ending.json there, and prints the line back. The container is the worker's, which starts it, times its tests and
removes it.
"""

import collections
import contextlib
import json
import math
import os
import shutil
import signal
import sys
from pathlib import Path
from types import SimpleNamespace

# The harness imports these to download datasets and to run in Modal's cloud, neither of which `run_instance` does.
# They would take most of the bridge's time to load, and of its memory. So the imports below must come after this.
# ruff: noqa: E402
sys.modules["datasets"] = SimpleNamespace(Dataset=None, load_dataset=None, load_from_disk=None)
sys.modules["swebench.harness.modal_eval"] = SimpleNamespace(run_instances_modal=None, validate_modal_credentials=None)

import docker
from docker.models.containers import Container, ContainerCollection, ExecResult
from swebench.harness import constants, run_evaluation
from swebench.harness.docker_utils import exec_run_with_timeout
from swebench.harness.grading import get_eval_report
from swebench.harness.log_parsers import PARSER_REGISTRY
from swebench.harness.utils import make_test_spec

MODEL = "swetrial"
OUTPUT_HALF_BYTES = 32_000_000
FULL_DISK = "No space left on device"
FULL_DISK_BYTES = 100_000_000


class GradingContainer(Container):
    apply_status = None

    def __bool__(self):
        # The harness skips its own clean-up for a false container. The worker must first see that it is still alive.
        return False

    def exec_run(self, cmd, **options):
        # The harness makes a folder before it copies a file there. That takes ten times as long as the copy, and the
        # folder is nearly always there, so `put_archive` makes it when it is not.
        if str(cmd).startswith("mkdir -p "):
            return ExecResult(0, b"")
        status, output = super().exec_run(cmd, **options)
        if self.apply_status is None and str(cmd).startswith("git apply"):
            self.apply_status = status
        # The harness only logs this output, but fails on any that is not UTF-8.
        return ExecResult(status, output.decode(errors="replace").encode() if isinstance(output, bytes) else output)

    def put_archive(self, path, data):
        try:
            return super().put_archive(path, data)
        except docker.errors.NotFound:
            super().exec_run(["mkdir", "-p", path])
            return super().put_archive(path, data)

    def disk_is_full(self):
        status, output = self.exec_run("stat -f -c '%a %S' /")
        return status == 0 and math.prod(map(int, output.split())) < FULL_DISK_BYTES


class Api(docker.APIClient):
    def exec_create(self, container, cmd, **options):
        # Docker copies stdout and stderr apart, so the end marker could overtake the last results and fail them.
        if cmd == "/bin/bash /eval.sh":
            cmd = ["/bin/bash", "-c", f"exec {cmd} 2>&1"]
        return super().exec_create(container, cmd, **options)

    def exec_start(self, exec_id, stream=False, **options):
        output = super().exec_start(exec_id, stream=stream, **options)
        return self.test_output(exec_id, output) if stream else output

    def test_output(self, exec_id, chunks):
        yield from head_and_tail(chunks)
        if self.exec_inspect(exec_id)["Running"]:
            raise ConnectionError("The connection to Docker broke while the tests ran.")


class Containers(ContainerCollection):
    model = GradingContainer

    def create(self, **_options):
        return self.client.container


class Client(docker.DockerClient):
    """Hands the harness the worker's container when it asks for a new one."""

    def __init__(self, container_id):
        self.api = Api(timeout=None, **docker.utils.kwargs_from_env())
        self.container = self.containers.get(container_id)

    @property
    def containers(self):
        return Containers(client=self)


def run_tests(container, command, _seconds):
    """Stands in for the harness's timer, which counts time that the tests were not given, and needs a `kill` program.

    The worker times the tests while the file `testing` exists. To end them, it removes the file and kills them.
    """
    Path("testing").touch()
    output, _, seconds = exec_run_with_timeout(container, command, None)
    try:
        Path("testing").unlink()
    except FileNotFoundError:
        return output, True, seconds
    return output, False, seconds


run_evaluation.exec_run_with_timeout = run_tests


def head_and_tail(chunks):
    """Bounds the memory that tests can use by printing. Pieces grow, since the harness copies all it has for each."""
    piece, passed = bytearray(), 0
    for chunk in chunks:
        piece += chunk
        if passed < 100_000 or len(piece) > passed // 16:
            yield bytes(piece)
            passed += len(piece)
            piece.clear()
        if passed >= OUTPUT_HALF_BYTES:
            break
    yield bytes(piece)
    tail, kept = collections.deque(), 0
    for chunk in chunks if passed >= OUTPUT_HALF_BYTES else ():
        tail.append(chunk)
        kept += len(chunk)
        while kept > OUTPUT_HALF_BYTES:
            kept -= len(tail.popleft())
    yield b"".join(tail)


def grade(request, run_id):
    spec = make_test_spec(request["task"])
    if spec.log_parser not in PARSER_REGISTRY or spec.eval_type not in [kind.value for kind in constants.EvalType]:
        raise ValueError(f"It knows no log_parser {spec.log_parser!r} with eval_type {spec.eval_type!r}.")
    prediction = {"instance_id": spec.instance_id, "model_name_or_path": MODEL, "model_patch": request["patch"]}
    client = Client(request["container"])
    graded = run_evaluation.run_instance(spec, prediction, client, run_id, request["seconds"])
    logs = constants.RUN_EVALUATION_LOG_DIR / run_id / MODEL / spec.instance_id
    if graded and graded[1][spec.instance_id]["resolved"]:
        return {"outcome": "resolved", "logs": str(logs)}
    if any(FULL_DISK in read(path) for path in logs.iterdir()) and client.container.disk_is_full():
        raise OSError(FULL_DISK)
    outcome = "unresolved" if graded else why_no_report(spec, prediction, logs, client.container)
    return {"outcome": outcome, "logs": str(logs)}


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


def write_ending(folder):
    os.chdir(folder)
    try:
        ending = grade(json.loads(read(Path("request.json"))), folder.name)
    except Exception as error:  # noqa: BLE001 - the worker reports it
        ending = {"fault": str(error) or repr(error)}
    Path("ending.json").write_text(json.dumps(ending))


def fork(work, *arguments):
    if os.fork() == 0:
        try:
            work(*arguments)
        finally:
            os._exit(0)


def supervise(line, replies):
    """Replies however the grading ends. Gradings of one task cannot share a process: they would share a logger."""
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    fork(write_ending, Path(line.rstrip("\n")))
    os.wait()
    with contextlib.suppress(BrokenPipeError):
        os.write(replies, line.encode())


def main():
    replies = os.dup(sys.stdout.fileno())
    # The harness prints.
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    for line in sys.stdin:
        fork(supervise, line, replies)
    # The worker is gone or done. The bridge leads a process group, which holds every grading.
    signal.signal(signal.SIGTERM, signal.SIG_IGN)
    os.killpg(os.getpid(), signal.SIGTERM)
    shutil.rmtree(sys.argv[1], ignore_errors=True)


if __name__ == "__main__":
    main()
