"""The Prefect flows: a task for each stage of DVC's graph."""

import json
import os
import sys
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

import psutil
from prefect import flow, get_run_logger, task
from prefect.artifacts import create_markdown_artifact
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.futures import PrefectFuture, as_completed
from prefect.runtime import flow_run
from prefect.states import Cancelled

from fogline.errors import FoglineError
from fogline.files import recall
from fogline.pipeline import layout
from fogline.pipeline.params import load_params
from fogline.progress import duration
from fogline.report.markdown import comparison_markdown

from .planning import Busy, held, plan
from .pool import Pool
from .runner import Runner, Slot, slots
from .stages import Graph


def tell(line: str) -> None:
    """To the terminal, and to the run's page."""
    print(line, flush=True)
    get_run_logger().info("%s", line)


@flow(name="fogline")
def pipeline(workspace: Path, graph: Graph) -> None:
    """Run the stages that are due. The caller holds the workspace."""
    params, runner = load_params(workspace), Runner(workspace, str(flow_run.name))
    free = slots(params.compute)
    own_server = [child for child in psutil.Process().children() if "uvicorn" in child.cmdline()]
    pool = Pool(params, runner) if params.compute.work_pool else None

    @task(task_run_name="{name}", cache_policy=NO_CACHE)  # DVC alone decides what is skipped
    def stage(name: str, slot: Slot) -> None:
        if name in graph.due:
            start = time.monotonic()
            tell(f"[{graph.due.index(name) + 1}/{len(graph.due)}] {name}")
            (pool or runner).reproduce(name, slot, tell)
            if any(not each.is_running() or each.status() == psutil.STATUS_ZOMBIE for each in own_server):
                print("error: Prefect's temporary server was stopped.", file=sys.stderr, flush=True)
                os._exit(1)  # or Prefect would retry each of its events, for minutes
            if (seconds := time.monotonic() - start) > 30:
                tell(f"{name} took {duration(seconds)}")

    if graph.due:
        with runner.started(free[0]), pool or nullcontext():
            # Prefect's annotations allow `wait_for` only beside a deprecated argument.
            _in_slots(graph, free, lambda name, slot, after: stage.submit(name, slot, wait_for=after))  # type: ignore[call-overload]
    comparison = recall(workspace / layout.COMPARISON)
    summary = f"Model to use: {comparison['recommended']['method']}"
    create_markdown_artifact(comparison_markdown(comparison), "comparison", summary)


@flow(name="fogline")
def scheduled(workspace: Path) -> State[None] | None:
    """A run that finds the workspace taken is skipped; waiting ones would pile up behind a long training."""
    try:
        with held(workspace):
            pipeline.fn(workspace, plan(workspace, [], tell))
    except Busy as error:
        return Cancelled(name="Skipped", message=str(error))
    return None


def _in_slots(
    graph: Graph, free: list[Slot], submit: Callable[[str, Slot, list[PrefectFuture[None]]], PrefectFuture[None]]
) -> None:
    """A stage is submitted once it can start: one that waited inside Prefect would hold a thread and a GPU."""
    waiting = dict(graph.upstream)
    done: dict[str, PrefectFuture[None]] = {}
    running: dict[PrefectFuture[None], tuple[str, Slot]] = {}
    failed: list[PrefectFuture[None]] = []
    while running or (waiting and not failed):
        for name in [name for name, before in waiting.items() if not failed and set(before) <= set(done)][: len(free)]:
            slot = free.pop()
            running[submit(name, slot, [done[other] for other in waiting.pop(name)])] = name, slot
        future = next(as_completed(list(running)))
        name, slot = running.pop(future)
        done[name] = future
        free.append(slot)
        if not future.state.is_completed():
            failed.append(future)  # the trainings beside it are worth finishing
    for future in failed:
        future.result()


if __name__ == "__main__":
    try:
        pipeline(Path(sys.argv[1]), Graph(**json.loads(sys.argv[2])))
    except FoglineError as error:
        sys.exit(f"error: {error}")
