"""Taking hold of a workspace, and working out what a run would do there."""

import contextlib
import os
import socket
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path

import psutil
from filelock import FileLock, Timeout

from fogline.data.prepared import MANIFEST
from fogline.data.reading import read_dataset
from fogline.errors import FoglineError
from fogline.files import recall
from fogline.pipeline import graph, inputs, layout, methods, sources
from fogline.pipeline.descriptions import describe, describe_detector
from fogline.pipeline.params import read_tree
from fogline.pipeline.relocation import follow_move
from fogline.pipeline.settings import Params

from .stages import Graph, clear_leftovers, read_graph
from .workspace import configure


class Busy(FoglineError):
    """Another run holds the workspace."""


@contextlib.contextmanager
def held(workspace: Path) -> Iterator[None]:
    """Runs never overlap. The lock is the kernel's, so a killed run frees it."""
    read_tree(workspace)  # leave no lock in a folder that is not a workspace
    holder = workspace / layout.STATE / "holder"
    try:
        lock = FileLock(workspace / layout.STATE / "run.lock").acquire(blocking=False)
    except Timeout:
        raise Busy(f"{workspace} is held by {holder.read_text()}. Wait for that run, or stop it.") from None
    with lock:
        who = f"{psutil.Process().username()}'s process {os.getpid()} on {socket.gethostname()}"
        holder.write_text(f"{who}, since {time.strftime('%Y-%m-%d %H:%M %Z')}")
        yield


def plan(workspace: Path, assignments: Sequence[str], tell: Callable[[str], None] = print) -> Graph:
    """Bring the graph up to date, and print what a run would do."""
    clear_leftovers(workspace)
    follow_move(workspace)
    params = configure(workspace, assignments)
    sources.write_digests(workspace, params)
    stages = read_graph(workspace)
    if not stages.due:
        tell("Everything is up to date.")
        return stages
    tell(f"Plan: {describe_detector(params.detector)}; comparing {', '.join(params.compare)}.")
    work = _work(workspace, params, stages)
    for name in stages.due:
        tell(f"  {name:26} {work.get(name, '')}".rstrip())
    tell(f"{len(stages.upstream) - len(stages.due)} stages are up to date. DVC restores what it has made before.")
    return stages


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
