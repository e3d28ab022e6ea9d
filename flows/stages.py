"""DVC's view of a workspace: its graph, and what is stale."""

import contextlib
import logging
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from dvc.exceptions import DvcException
from dvc.repo import Repo
from dvc.utils.strictyaml import YAMLSyntaxError, YAMLValidationError

from fogline.errors import FoglineError
from fogline.pipeline import layout
from fogline.pipeline.graph import PLAN

LOCK = "dvc.lock"


@dataclass(frozen=True)
class Graph:
    upstream: dict[str, list[str]]  # every stage, each after those that it depends on
    due: list[str]  # the stale stages and all that follow them, in that order


def read_graph(workspace: Path) -> Graph:
    logging.getLogger("dvc.rwlock").setLevel(logging.ERROR)  # it warns of a stopped run's claims as it removes them
    try:
        with Repo(str(workspace.resolve())) as repo, contextlib.chdir(workspace):
            edges = repo.index.graph
            upstream = {stage.name: [other.name for other in edges.successors(stage)] for stage in repo.index.stages}
            changes = repo.status()
    except DvcException as error:
        # DVC writes its lock file in place, so a kill or a full disk can cut it off. Its run cache has the same facts.
        if isinstance(error, YAMLSyntaxError | YAMLValidationError) and LOCK in str(error):
            aside = (workspace / LOCK).replace(workspace / layout.STATE / f"{LOCK}.damaged")
            print(f"{LOCK} was damaged, and is now {aside}. DVC's cache will restore the stages.", file=sys.stderr)
            return read_graph(workspace)
        raise FoglineError(f"DVC cannot read {workspace}: {error}") from error
    # The caller has just done the plan stage's work, so that stage is due only where DVC has yet to record it.
    stale = {name for name, reasons in changes.items() if reasons != ["always changed"]}
    due: list[str] = []
    for name, before in upstream.items():
        if name in stale or any(other in due and other != PLAN for other in before):
            due.append(name)
    return Graph(upstream, due)


def clear_leftovers(workspace: Path) -> None:
    """Remove what a killed run left half written."""
    claims = workspace / ".dvc/tmp/rwlock"  # also written in place
    if claims.is_file() and not claims.read_bytes().endswith(b"}"):
        claims.unlink()
    for folder in (workspace, *(workspace / name for name in (*layout.OUTPUT_FOLDERS, "labels/sets", "reports"))):
        for partial in folder.glob(".partial-*"):
            shutil.rmtree(partial)
