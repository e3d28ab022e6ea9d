"""MLflow's and Prefect's servers for a workspace, on this machine only."""

import os
import socket
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import Any

from fogline.errors import FoglineError
from fogline.pipeline import layout
from fogline.pipeline.environment import tracking_uri
from fogline.pipeline.params import load_params
from fogline.pipeline.relocation import follow_move
from fogline.tether import PYTHON, tethered

HOST = "127.0.0.1"


def prefect_environment(workspace: Path) -> dict[str, str]:
    ours = {
        "PREFECT_HOME": str(workspace.resolve() / layout.STATE / "prefect"),
        "PREFECT_INTERNAL_LOGGING_LEVEL": "CRITICAL",
        "PREFECT_LOGGING_HANDLERS_CONSOLE_LEVEL": "CRITICAL",
        "PREFECT_SERVER_LOGGING_LEVEL": "CRITICAL",
        "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "180",
    }
    return ours | os.environ


@contextmanager
def prefect_server(workspace: Path, port: int) -> Iterator[str]:
    """The address of its API: the user's own, or else that of one which lasts as long as the block."""
    if own := os.environ.get("PREFECT_API_URL"):
        yield own
        return
    api = f"http://{HOST}:{port}/api"
    environment = prefect_environment(workspace) | {"PREFECT_API_URL": api}
    with _server(workspace, ["prefect", "server", "start"], port, environment):
        yield api


@contextmanager
def mlflow_server(workspace: Path, port: int) -> Iterator[str]:
    if (uri := tracking_uri(workspace)).startswith("http"):
        yield uri
        return
    follow_move(workspace)
    # With its default workers and job runner, MLflow's server takes 16 processes and 2.6 GB.
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    with _server(workspace, ["mlflow", "server", "--backend-store-uri", uri, "--workers", "1"], port, environment):
        yield f"http://{HOST}:{port}"


def serve_pages(workspace: Path, mlflow_port: int, prefect_port: int) -> None:
    """Until interrupted, or until either server ends."""
    experiment = load_params(workspace).mlflow.name
    with ExitStack() as servers:
        print(f"MLflow: {_runs_page(servers.enter_context(mlflow_server(workspace, mlflow_port)), experiment)}")
        api = servers.enter_context(prefect_server(workspace, prefect_port))
        print(f"Prefect: {api.removesuffix('/api')}/runs", flush=True)
        try:
            os.wait()
        except ChildProcessError:  # both are the user's own
            return
        raise FoglineError(f"A server has stopped. Its log is in {workspace / layout.STATE}.")


def _runs_page(uri: str, experiment: str) -> str:
    """MLflow's front page opens in its view for language models, which shows no training runs."""
    import mlflow

    page = ""
    with suppress(mlflow.MlflowException):
        if found := mlflow.MlflowClient(uri).get_experiment_by_name(experiment):
            page = f"/{found.experiment_id}/runs"
    return f"{uri.rstrip('/')}/#/experiments{page}?workflowType=machine_learning"


@contextmanager
def server(words: Sequence[object], port: int, log: Path, **options: Any) -> Iterator[None]:
    """Run a command for as long as the block, which starts once it listens. `options` are Popen's."""
    try:
        socket.create_server((HOST, port)).close()
    except (OSError, OverflowError) as error:
        raise FoglineError(f"Port {port} cannot serve {log.stem} ({error}). --help says how to name another.") from None
    with log.open("w") as out, tethered(*words, stdout=out, stderr=out, **options) as child:
        while not listens(port):
            if child.poll() is not None:
                raise FoglineError(f"The {log.stem} server did not start. Its log is {log}.")
            time.sleep(0.2)
        yield


def _server(workspace: Path, command: list[str], port: int, environment: Mapping[str, str]) -> Any:
    words, log = [*PYTHON, *command, "--host", HOST, "--port", port], workspace / layout.STATE / f"{command[0]}.log"
    return server(words, port, log, cwd=workspace, env=environment)


def listens(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex((HOST, port)) == 0
