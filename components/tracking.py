"""Logging to MLflow: on SQLite in the workspace, unless MLFLOW_TRACKING_URI names a server."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

import mlflow
from filelock import FileLock
from mlflow.exceptions import MlflowException

from fogline.files import recall, store
from fogline.pipeline import layout
from fogline.pipeline.environment import tracking_uri
from fogline.pipeline.settings import Method, Params

if TYPE_CHECKING:
    from fogline.report.context import Strip

EXPERIMENT = "fogline"


def _connect() -> None:
    # Processes that meet a new database together crash in its migrations.
    with FileLock(layout.STATE / "mlflow.lock"):
        mlflow.set_tracking_uri(tracking_uri(Path()))
        if not mlflow.get_experiment_by_name(EXPERIMENT):
            ours = not os.environ.get("MLFLOW_TRACKING_URI")
            mlflow.create_experiment(EXPERIMENT, layout.MLFLOW_ARTIFACTS.resolve().as_uri() if ours else None)
        mlflow.set_experiment(EXPERIMENT)


def _flat(tree: Mapping[str, Any], separator: str, prefix: str = "") -> dict[str, Any]:
    """Nested values under keys that MLflow accepts, whatever the user has named a class."""
    flat: dict[str, Any] = {}
    for key, value in tree.items():
        name = prefix + re.sub(r"[^\w -]", lambda unsafe: f"_{ord(unsafe[0]):x}_", key)[:100]
        flat |= _flat(value, separator, name + separator) if isinstance(value, Mapping) else {name: value}
    return flat


@contextmanager
def stage_run(name: str, params: Params, method: Method | None = None, record: Path | None = None) -> Iterator[None]:
    """An MLflow run with the settings. `record` is where its id is kept, for later stages to add to it."""
    _connect()
    settings = params.model_dump(exclude={"methods"})
    if method:
        settings["method"] = method.model_dump()
    tags = {"fogline.version": version("fogline"), "fogline.flow_run": os.environ.get("FOGLINE_FLOW_RUN", "dvc repro")}
    with mlflow.start_run(run_name=name, tags=tags) as active:
        mlflow.log_params({key: str(value)[:500] for key, value in _flat(settings, ".").items()})
        yield
        if record:
            store(record, {"run_id": active.info.run_id})


def log_step(step: int, values: dict[str, float]) -> None:
    mlflow.log_metrics(values, step)


def log_model(folder: Path) -> None:
    """As code and safetensors, since a pickle would run whatever it held."""
    logged = mlflow.pyfunc.log_model(
        name="detector",
        python_model=str(Path(__file__).with_name("served.py")),
        artifacts={"model": str(folder)},
        pip_requirements=[f"fogline=={version('fogline')}"],
    )
    print(f"{folder} is also {logged.model_uri}")


def log_scores(record: Path, scores: Mapping[str, Any]) -> None:
    """Add a model's scores to the run that trained it, so that the compare view shows them."""
    _connect()
    try:
        active = mlflow.start_run(run_id=recall(record)["run_id"])
    except MlflowException:  # deleted, or trained on another machine
        active = mlflow.start_run(run_name=record.stem)
    with active:
        mlflow.log_metrics({name: value for name, value in _flat(scores, "/").items() if value is not None})


def log_report(strips: Sequence["Strip"]) -> None:
    for path in (layout.REPORT, layout.METRICS):
        mlflow.log_artifact(str(path))
    for number, strip in enumerate(strips):
        for caption, picture in strip.pictures.items():
            mlflow.log_image(picture, f"pictures/{number}-{caption}.jpg")
