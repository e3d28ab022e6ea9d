"""Mending a workspace that has been moved or copied: MLflow stores where its artifacts lie as absolute paths."""

import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from . import layout

# MLflow has no call that changes these.
_LOCATIONS = {
    "experiments": "artifact_location",
    "runs": "artifact_uri",
    "logged_models": "artifact_location",
    "model_versions": "storage_location",
}


def artifact_root(workspace: Path) -> str:
    return (workspace.resolve() / layout.MLFLOW_ARTIFACTS).as_uri()


def follow_move(workspace: Path) -> None:
    if not (workspace / layout.MLFLOW_DATABASE).is_file():
        return
    here, roots = artifact_root(workspace), []
    with closing(sqlite3.connect(workspace / layout.MLFLOW_DATABASE, timeout=60)) as database, database:
        with suppress(sqlite3.OperationalError):  # the tables are still being made
            roots = [root for (root,) in database.execute("select distinct artifact_location from experiments")]
        for old in roots:
            if old != here and old.startswith("file:") and old.endswith(f"/{layout.MLFLOW_ARTIFACTS}"):
                for table, column in _LOCATIONS.items():
                    database.execute(
                        f"update {table} set {column} = :here || substr({column}, length(:old) + 1) "
                        f"where instr({column} || '/', :old || '/') = 1",
                        {"here": here, "old": old},
                    )
