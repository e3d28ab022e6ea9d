"""MLflow's and Prefect's pages for a workspace, on this machine only."""

import contextlib
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

from fogline.errors import FoglineError
from fogline.pipeline import layout
from fogline.pipeline.environment import tracking_uri
from fogline.pipeline.params import read_tree

HOST = "127.0.0.1"


def serve(workspace: Path, mlflow_port: int, prefect_port: int) -> None:
    """Until interrupted, or until either server ends."""
    read_tree(workspace)
    for option, port in (("--mlflow-port", mlflow_port), ("--prefect-port", prefect_port)):
        try:
            socket.create_server((HOST, port)).close()
        except OSError as error:
            raise FoglineError(f"Port {port} cannot be used ({error.strerror}). Name another with {option}.") from None
    environment = {"PREFECT_HOME": str(workspace.resolve() / layout.STATE / "prefect")} | os.environ
    # With its default workers and job runner, MLflow's server takes 16 processes and 2.6 GB.
    environment["MLFLOW_SERVER_ENABLE_JOB_EXECUTION"] = "false"
    commands = {
        "MLflow": (["mlflow", "server", "--backend-store-uri", tracking_uri(workspace), "--workers", "1"], mlflow_port),
        "Prefect": (["prefect", "server", "start"], prefect_port),
    }
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.ExitStack() as running, contextlib.suppress(KeyboardInterrupt):
        for name, (command, port) in commands.items():
            log = running.enter_context((workspace / layout.STATE / f"{name.lower()}.log").open("w"))
            server = subprocess.Popen(
                [sys.executable, "-P", "-m", *command, "--host", HOST, "--port", str(port)],
                cwd=workspace, env=environment, stdout=log, stderr=log, process_group=0,
            )  # fmt: skip
            running.enter_context(server)
            running.callback(_stop, server.pid)
            print(f"{name}: http://{HOST}:{port}", flush=True)
        print("They take a few seconds to start. Ctrl-C stops both.", flush=True)
        os.wait()
        raise FoglineError(f"A server has stopped. Its log is in {workspace / layout.STATE}.")


def _stop(group: int) -> None:
    with contextlib.suppress(ProcessLookupError):
        os.killpg(group, signal.SIGTERM)
