"""One run of a workspace: its plan, the flow if anything is stale, and the comparison."""

import json
import sys
import time
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from fogline.errors import FoglineError
from fogline.files import recall
from fogline.pipeline import layout
from fogline.pipeline.graph import PUBLISH
from fogline.report.terminal import print_comparison
from fogline.tether import PYTHON, tethered

from .planning import held, plan
from .servers import prefect_environment
from .stages import read_graph


def run(workspace: Path, assignments: Sequence[str] = ()) -> None:
    with held(workspace):
        graph, failed = plan(workspace, assignments), False
        if graph.due:
            sys.stdout.flush()
            # In a process of its own, so that the server which Prefect starts ends with it, even after `kill -9`.
            arguments = (workspace.resolve(), json.dumps(asdict(graph)))
            with tethered(*PYTHON, f"{__package__}.flow", *arguments, env=prefect_environment(workspace)) as flow:
                while flow.poll() is None:  # `wait` sleeps through a signal that a library's thread receives
                    time.sleep(0.05)
                failed = flow.returncode != 0
        if not failed or read_graph(workspace).due == [PUBLISH]:
            print()
            print_comparison(recall(workspace / layout.COMPARISON))
            print(f"\nModels: {workspace / layout.model('')}\nReport: {workspace / layout.REPORT}")
    if failed:
        raise FoglineError("The run is unfinished. The next one carries on from where it stopped.")
