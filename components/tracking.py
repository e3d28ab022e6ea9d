"""Telling MLflow: on SQLite in the workspace, unless MLFLOW_TRACKING_URI names a server. Telling it twice is safe."""

import hashlib
import json
import os
import re
import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

import mlflow
from filelock import FileLock
from mlflow.entities import Metric, Param, RunTag

from fogline.pipeline import layout
from fogline.pipeline.environment import FLOW_RUN, tracking_uri
from fogline.pipeline.relocation import artifact_root, follow_move
from fogline.pipeline.settings import Params

from .record import Record

KEY, MODEL = "fogline.key", "fogline.model"  # tags of a run
SECONDS_BETWEEN_TRIES = 120
LONGEST_NAME = 100


def flat(tree: Mapping[str, Any], separator: str, prefix: str = "") -> dict[str, Any]:
    """Nested values under keys that MLflow accepts, whatever the user has named a class."""
    values: dict[str, Any] = {}
    for key, value in tree.items():
        name = re.sub(r"[^\w -]", lambda unsafe: f"_{ord(unsafe[0]):x}_", key)
        if len(name) > LONGEST_NAME:
            name = f"{name[:LONGEST_NAME]}-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
        name = prefix + name
        values |= flat(value, separator, name + separator) if isinstance(value, Mapping) else {name: value}
    return values


class Tracker:
    def __init__(self, params: Params):
        self.name = params.mlflow.name
        self._runs: dict[str, tuple[str, int]] = {}  # by key: the run's id, and how many rows of its curves it has
        self._next_try = 0.0

    @cached_property
    def client(self) -> Any:
        # Processes that meet a new database together crash in its migrations.
        with FileLock(layout.STATE / "mlflow.lock"):
            follow_move(Path())
            mlflow.set_tracking_uri(uri := tracking_uri(Path()))
            client = mlflow.MlflowClient()
            experiment = client.get_experiment_by_name(self.name)
            if not experiment:
                is_database = "sql" in uri.partition(":")[0]  # a server has a place of its own for artifacts
                kind = {"mlflow.experimentKind": "custom_model_development"}  # or its page looks for traces
                client.create_experiment(self.name, artifact_root(Path()) if is_database else None, kind)
            elif experiment.lifecycle_stage == "deleted":
                client.restore_experiment(experiment.experiment_id)
            self._experiment = mlflow.set_experiment(self.name).experiment_id
        return client

    @contextmanager
    def if_reachable(self) -> Iterator[bool]:
        """Gives whether it is worth trying. A failure inside the block does not stop the training."""
        try:
            yield time.monotonic() >= self._next_try
        except Exception as error:  # each store and artifact repository has errors of its own
            if not self._next_try:
                print(f"MLflow cannot be reached ({type(error).__name__}). Training goes on, and is logged later.")
            self._next_try = time.monotonic() + SECONDS_BETWEEN_TRIES

    def run(self, key: str, name: str, started: int | None = None) -> Any:
        """The run with this key, made if there is none."""
        client = self.client
        found = client.search_runs([self._experiment], f"tags.`{KEY}` = '{key}'")
        ours = {KEY: key, "fogline.flow_run": os.environ.get(FLOW_RUN, "dvc repro")}
        return found[0] if found else client.create_run(self._experiment, started, ours, name)

    def describe(self, run_id: str, record: Record) -> None:
        """Log a training's settings, and the data and code that it came from."""
        settings = [Param(key, str(value)[:500]) for key, value in flat(record.settings, ".").items()]
        self.client.log_batch(run_id, params=settings)
        self.tag(run_id, {f"fogline.code.{part}": value for part, value in record.code.items()})
        self.tag(run_id, {"fogline.data": json.dumps(record.data, indent=1)})

    def tag(self, run_id: str, tags: Mapping[str, str]) -> None:
        self.client.log_batch(run_id, tags=[RunTag(key, value) for key, value in tags.items()])

    def follow(self, record: Record) -> str:
        """Bring a training's run up to date, and give its id."""
        if record.key not in self._runs:
            run_id = self.run(record.key, record.name, record.started).info.run_id
            self.client.update_run(run_id, "RUNNING")
            self.describe(run_id, record)
            self._runs[record.key] = run_id, 0
        run_id, told = self._runs[record.key]
        # MLflow drops a point that it already has, with the same time.
        points = [
            Metric(name, value, int(row["time"]), int(row["step"]))
            for row in record.curves[told:]
            for name, value in row.items()
            if name not in ("step", "time")
        ]
        self.client.log_batch(run_id, metrics=points)
        self._runs[record.key] = run_id, len(record.curves)
        return run_id

    def end(self, record: Record, status: str) -> Any:
        """Close a training's run, with its model if it has finished one, and give the run."""
        run = self.run(record.key, record.name, record.started)
        if run.info.status != "FINISHED":
            run_id = self.follow(record)
            if status == "FINISHED" and layout.model(record.name).is_dir() and MODEL not in run.data.tags:
                self.tag(run_id, {MODEL: self._log_model(run_id, record)})
            self.client.set_terminated(run_id, status, record.ended)
        return self.client.get_run(run.info.run_id)

    def _log_model(self, run_id: str, record: Record) -> str:
        """As code and safetensors, since a pickle would run whatever it held."""
        mlflow.start_run(run_id=run_id)
        try:
            return mlflow.pyfunc.log_model(
                name="detector",
                python_model=str(Path(__file__).with_name("served.py")),
                artifacts={"model": str(layout.model(record.name))},
                pip_requirements=[f"fogline=={record.code['version']}"],
            ).model_uri
        finally:
            mlflow.end_run("RUNNING")
