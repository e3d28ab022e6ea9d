"""The Prefect flow: a task for each stage of DVC's graph."""

import time
from pathlib import Path

from prefect import flow, task
from prefect.cache_policies import NO_CACHE
from prefect.runtime import flow_run

from fogline.progress import duration

from .stages import read_graph, reproduce


@task(task_run_name="{name}", cache_policy=NO_CACHE)  # DVC alone decides what is skipped
def stage(workspace: Path, name: str, due: list[str]) -> None:
    if name in due:
        start = time.monotonic()
        print(f"[{due.index(name) + 1}/{len(due)}] {name}", flush=True)
        reproduce(workspace, name, str(flow_run.name))
        if (seconds := time.monotonic() - start) > 30:
            print(f"{name} took {duration(seconds)}", flush=True)


@flow(name="fogline")
def pipeline(workspace: Path) -> None:
    """One stage at a time: each uses every core, or the whole GPU."""
    graph = read_graph(workspace)
    done: dict[str, object] = {}
    for name, upstream in graph.upstream.items():
        state = stage(workspace, name, graph.due, wait_for=[done[other] for other in upstream], return_state=True)
        state.result()  # raises what the task raised
        done[name] = state
