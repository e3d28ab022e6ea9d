"""One run of a workspace: its plan, the flow if anything is stale, and the comparison."""

import contextlib
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

from filelock import FileLock, Timeout

from fogline.data.prepared import MANIFEST
from fogline.data.reading import read_dataset
from fogline.errors import FoglineError
from fogline.files import recall
from fogline.pipeline import graph, inputs, layout, methods, sources
from fogline.pipeline.descriptions import describe, describe_detector
from fogline.pipeline.params import read_tree
from fogline.pipeline.settings import Params
from fogline.report.terminal import print_comparison

from .stages import Graph, read_graph
from .workspace import configure


@contextlib.contextmanager
def held(workspace: Path) -> Iterator[None]:
    """Runs never overlap. The lock is the kernel's, so a killed run frees it."""
    read_tree(workspace)  # leave no lock in a folder that is not a workspace
    holder = workspace / layout.STATE / "holder"
    try:
        lock = FileLock(workspace / layout.STATE / "run.lock").acquire(blocking=False)
    except Timeout:
        raise FoglineError(
            f"Process {holder.read_text()} is running in {workspace}. Wait for it, or stop it."
        ) from None
    with lock:
        holder.write_text(str(os.getpid()))
        yield


def plan(workspace: Path, assignments: Sequence[str]) -> Graph:
    """Bring the graph up to date, and print what a run would do."""
    params = configure(workspace, assignments)
    sources.write_digests(workspace, params)
    stages = read_graph(workspace)
    if not stages.due:
        print("Everything is up to date.")
        return stages
    print(f"Plan: {describe_detector(params.detector)}; comparing {', '.join(params.compare)}.")
    work = _work(workspace, params, stages)
    for name in stages.due:
        print(f"  {name:26} {work.get(name, '')}".rstrip())
    print(f"{len(stages.upstream) - len(stages.due)} stages are up to date. DVC restores what it has made before.")
    return stages


def run(workspace: Path, assignments: Sequence[str] = ()) -> None:
    with held(workspace):
        stages = plan(workspace, assignments)
        if stages.due:
            os.environ.setdefault("PREFECT_HOME", str(workspace.resolve() / layout.STATE / "prefect"))
            os.environ.setdefault("PREFECT_LOGGING_LEVEL", "CRITICAL")
            os.environ.setdefault("PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS", "180")
            # Prefect reads those at import, and takes seconds to start, which a run without work need not pay.
            from .flow import pipeline

            pipeline(workspace.resolve())
    print()
    print_comparison(recall(workspace / layout.COMPARISON))
    print(f"\nModels: {workspace / layout.model('')}\nReport: {workspace / layout.REPORT}")


def _work(workspace: Path, params: Params, stages: Graph) -> dict[str, str]:
    """What each training does."""
    trainings = {stage.name: stage.command[1] for stage in graph.stages(params) if stage.command[0] == "train"}
    if not set(trainings) & set(stages.due):
        return {}
    images = _source_images(workspace, params, prepared="prepare-source" not in stages.due)
    return {
        stage: f"{methods.own_steps(params, name, images):,} steps; {describe(params.methods[name])}"
        for stage, name in trainings.items()
    }


def _source_images(workspace: Path, params: Params, prepared: bool) -> int:
    data = params.data
    if prepared:
        return len(recall(workspace / layout.images("source") / MANIFEST)["photos"])
    if data.scenes:
        return round(data.scenes.source * (1 - data.holdout))
    dataset = read_dataset(workspace / data.source.path)
    dataset.require_usable()
    return len(inputs.split_source(inputs.class_map(data).resolved(dataset.classes).apply(dataset), data)[0].photos)
