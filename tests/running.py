"""Running fogline as a user does, on settings cut down to seconds."""

import os
import signal
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil

from fogline.pipeline.environment import QUIET

BIN = Path(sys.executable).parent
# No venv is activated, and nothing is downloaded.
ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if not name.startswith(("MLFLOW_", "PREFECT_", "VIRTUAL_"))},
    **QUIET,
    "PATH": os.defpath,
    "HF_HUB_OFFLINE": "1",
}
TINY = [
    "detector.backbone=test_resnet.r160_in1k",
    "detector.pretrained=false",
    "train.steps=[5, 5]",
    "train.batch=2",
    "train.crop=[96, 64]",
    "cyclegan.steps=[2, 2]",
    "source_haze.visibilities=[100]",
]
FEW_SCENES = "data.scenes={source: 20, target: 6, test: 6}"


def sets(assignments):
    return [word for assignment in assignments for word in ("--set", assignment)]


def command(program, *arguments, cwd=None, fails=False, env=None):
    """Standard output, or for a command that `fails`, standard error."""
    words, environment = [BIN / program, *map(str, arguments)], ENVIRONMENT | (env or {})
    done = subprocess.run(words, cwd=cwd, env=environment, capture_output=True, text=True, check=False)
    assert (done.returncode != 0) == fails, done.stdout + done.stderr
    assert "Traceback" not in done.stderr + done.stdout, done.stderr + done.stdout
    return done.stderr if fails else done.stdout


def fogline(*arguments, **options):
    return command("fogline", *arguments, **options)


def git(*arguments, cwd):
    who = ["-c", "user.name=test", "-c", "user.email=test@example.invalid"]
    return subprocess.check_output(["git", *who, *map(str, arguments)], cwd=cwd, text=True)


@contextmanager
def started(program, *arguments, cwd, env=None):
    """A command in the background. Its `log` is a file that holds all that it has said."""
    log = Path(cwd) / f"{program}-{time.monotonic_ns()}.log"
    words, environment = [BIN / program, *map(str, arguments)], ENVIRONMENT | (env or {})
    signal.signal(signal.SIGINT, signal.default_int_handler)  # a shell's background jobs would pass on deafness to it
    with log.open("w") as out, subprocess.Popen(words, cwd=cwd, env=environment, stdout=out, stderr=out) as process:
        process.log = log
        try:
            yield process
        finally:
            process.terminate()


def until(holds, seconds=300):
    end = time.monotonic() + seconds
    while not (value := holds()):
        assert time.monotonic() < end, "waited in vain"
        time.sleep(0.1)
    return value


def running_in(folder):
    """The live processes whose current folder is below this one."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and process.cwd() and Path(process.cwd()).is_relative_to(folder):
                found.append(process)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def mlflow_client(uri):
    import mlflow

    mlflow.set_tracking_uri(uri if isinstance(uri, str) else f"sqlite:///{uri / 'mlflow.db'}")
    return mlflow.MlflowClient()


def trainings(client):
    """The runs that trained something, oldest first."""
    runs = client.search_runs([client.get_experiment_by_name("fogline").experiment_id], order_by=["start_time"])
    return [run for run in runs if "fogline.data" in run.data.tags and "fogline.reuses" not in run.data.tags]
