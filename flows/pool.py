"""Stages on other machines: a Prefect work pool carries the order, and a DVC remote the files."""

import hashlib
import os
import shutil
import threading
import time
from pathlib import Path
from typing import Any
from uuid import UUID

from prefect import flow, get_client, get_run_logger
from prefect.deployments import run_deployment
from prefect.deployments.runner import RunnerDeployment
from prefect.exceptions import ObjectNotFound
from prefect.runtime import flow_run
from prefect.states import Cancelling
from prefect.types.entrypoint import EntrypointType

from fogline.errors import FoglineError
from fogline.pipeline import graph, layout, sources
from fogline.pipeline import params as stored
from fogline.pipeline.environment import configure_libraries
from fogline.pipeline.settings import Params

from .runner import Runner, Slot, Tell
from .stages import LOCK
from .workspace import DVC_CONFIG, refresh

HEAVY = ("train", "cyclegan", "translate", "predict", "label", "depth")
# Not `config.local`, where DVC keeps credentials: a flow's parameters are on show.
SENT = (stored.FILE, LOCK, DVC_CONFIG)
SECONDS_BETWEEN_LOOKS = 2


def _inputs(stage: graph.Stage) -> list[str]:
    return [Path(dep).as_posix() for dep in (layout.code(stage.command[0]), *stage.deps)]


@flow(name="fogline-stage", flow_run_name="{name}")
def remote_stage(name: str, files: dict[str, str]) -> None:
    """On a worker: rebuild the workspace from its small `files`, pull the stage's inputs, run it and push."""
    configure_libraries()
    root = Path(os.environ.get("FOGLINE_WORKER_FOLDER", Path.home() / ".cache/fogline/worker")).resolve()
    # The same order comes back to the same folder, where a checkpoint may be waiting.
    workspace = root / hashlib.sha256(f"{name}{files[stored.FILE]}".encode()).hexdigest()[:16]
    (workspace / ".dvc").mkdir(parents=True, exist_ok=True)
    for file in SENT:
        (workspace / file).write_text(files[file], encoding="utf-8")
    (workspace / f"{DVC_CONFIG}.local").write_text("[core]\n    no_scm = true\n[cache]\n    dir = ../../cache\n")
    params = stored.load_params(workspace)
    refresh(workspace, params)
    stage, runner = {each.name: each for each in graph.stages(params)}[name], Runner(workspace, str(flow_run.name))
    runner.dvc("pull", "--force", *_inputs(stage))
    if (workspace / layout.code(stage.command[0])).read_text() != sources.digest(stage.command[0]):
        raise FoglineError("This worker has another version of fogline than the run. Install the same on both.")
    runner.reproduce(name, {}, get_run_logger().info)
    runner.dvc("push", "--run-cache", name)
    shutil.rmtree(workspace)


class Pool:
    """Stands in for a runner. Leaving its block cancels what the workers still do."""

    def __init__(self, params: Params, runner: Runner):
        self.name, self.runner = str(params.compute.work_pool), runner
        # A stage that reads a file of this machine stays here.
        self.portable = {
            stage.name: _inputs(stage)
            for stage in graph.stages(params)
            if stage.command[0] in HEAVY and not any(Path(dep).is_absolute() for dep in stage.deps)
        }
        self._here = threading.Lock()  # `dvc.lock` must not be read while DVC writes it
        self._sent: set[UUID] = set()

    def __enter__(self) -> None:
        if not os.environ.get("PREFECT_API_URL"):
            raise FoglineError("compute.work_pool needs the server that its workers use. Set PREFECT_API_URL.")
        with get_client(sync_client=True) as client:
            try:
                client.read_work_pool(self.name)
            except ObjectNotFound:
                raise FoglineError(f"There is no work pool {self.name}. Run `prefect work-pool create`.") from None
        if not self.runner.dvc("config", "--project", "--list").count("core.remote="):
            raise FoglineError("compute.work_pool needs a DVC remote. Run `dvc remote add --default NAME URL`.")
        self._deployment: Any = RunnerDeployment.from_flow(
            remote_stage, self.name, work_pool_name=self.name, entrypoint_type=EntrypointType.MODULE_PATH
        ).apply()

    def __exit__(self, *_: object) -> None:
        with get_client(sync_client=True) as client:
            for sent in list(self._sent):
                client.set_flow_run_state(sent, Cancelling())

    def reproduce(self, stage: str, slot: Slot, tell: Tell) -> None:
        with self._here:
            if stage not in self.portable or not self._needs_work(stage):
                return self.runner.reproduce(stage, slot, tell)
            self.runner.dvc("push", *self.portable[stage])
            files = {file: (self.runner.workspace / file).read_text("utf-8") for file in SENT}
        tell(f"{stage} goes to the work pool {self.name}")
        sent: Any = run_deployment(self._deployment, parameters={"name": stage, "files": files}, timeout=0)
        self._wait(sent.id, stage)
        with self._here:
            self.runner.reproduce(stage, slot, tell, "--pull")

    def _needs_work(self, stage: str) -> bool:
        said = self.runner.dvc("repro", "--single-item", "--dry", stage)
        return "Running stage" in said and "is cached" not in said

    def _wait(self, sent: UUID, stage: str) -> None:
        self._sent.add(sent)
        with get_client(sync_client=True) as client:
            while not ((state := client.read_flow_run(sent).state) and state.is_final()):
                if self.runner.stopped:
                    raise FoglineError(f"The stage {stage} was stopped.")
                time.sleep(SECONDS_BETWEEN_LOOKS)
        self._sent.discard(sent)
        if not state.is_completed():
            raise FoglineError(f"The stage {stage} did not finish on its worker: {state.message}")
