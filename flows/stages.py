"""DVC's view of a workspace: its graph, what is stale, and running one stage."""

import contextlib
import os
import signal
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

from dvc.exceptions import DvcException
from dvc.repo import Repo

from fogline.errors import FoglineError
from fogline.pipeline.graph import PLAN

# glibc hands each large tensor back to the kernel, and a training step then spends a tenth of its time on page faults.
ALLOCATOR = {"MALLOC_TRIM_THRESHOLD_": str(1 << 30), "MALLOC_MMAP_THRESHOLD_": str(1 << 28)}


@dataclass(frozen=True)
class Graph:
    upstream: dict[str, list[str]]  # every stage, each after those that it depends on
    due: list[str]  # the stale stages and all that follow them, in that order


def read_graph(workspace: Path) -> Graph:
    try:
        with Repo(str(workspace.resolve())) as repo, contextlib.chdir(workspace):
            edges = repo.index.graph
            upstream = {stage.name: [other.name for other in edges.successors(stage)] for stage in repo.index.stages}
            changes = repo.status()
    except DvcException as error:
        raise FoglineError(f"DVC cannot read {workspace}: {error}") from error
    # The caller has just done the plan stage's work, so that stage is due only where DVC has yet to record it.
    stale = {name for name, reasons in changes.items() if reasons != ["always changed"]}
    due: list[str] = []
    for name, before in upstream.items():
        if name in stale or any(other in due and other != PLAN for other in before):
            due.append(name)
    return Graph(upstream, due)


def reproduce(workspace: Path, stage: str, flow_run: str) -> None:
    """DVC skips the stage, restores it from its cache or runs it."""
    environment = ALLOCATOR | os.environ | {"FOGLINE_FLOW_PID": str(os.getpid()), "FOGLINE_FLOW_RUN": flow_run}
    # Without --wait-for-lock, a finished stage can fail to be recorded, and would be run again.
    command = [sys.executable, "-P", "-m", "dvc", "--wait-for-lock", "repro", "--quiet", "--single-item", stage]
    with subprocess.Popen(command, cwd=workspace, env=environment, stdin=subprocess.DEVNULL, process_group=0) as dvc:
        try:
            if dvc.wait():
                raise FoglineError(f"The stage {stage} failed. Nothing of it was kept; the stages before it were.")
        except BaseException:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(dvc.pid, signal.SIGTERM)
            raise
