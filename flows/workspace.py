"""Making a workspace, and changing its settings."""

import copy
import re
import shutil
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from fogline.data.classes import ClassMap
from fogline.errors import FoglineError
from fogline.files import atomic, check_output_folder
from fogline.pipeline import graph, layout, methods
from fogline.pipeline import params as stored
from fogline.pipeline.profiles import DEMO_DATA, LABELLED_TARGETS, PROFILES, merged
from fogline.pipeline.settings import Params

from . import preflight

PYTHON = layout.STATE / "python"
LAUNCHER = f"""\
# Runs one stage with the Python that last ran fogline here, or else with the one on PATH.
python=$(cat {PYTHON} 2>/dev/null)
[ -x "$python" ] || python=python
exec "$python" -P -m fogline.components "$@"
"""
DVC_CONFIG = ".dvc/config"
STATE = [
    *(f"/{folder}/" for folder in (*layout.OUTPUT_FOLDERS, layout.PICTURES)),
    f"/{layout.REPORT}",
    f"/{layout.MLFLOW_DATABASE}*",
    f"/{layout.MLFLOW_ARTIFACTS}/",
    f"/{layout.STATE}/*",
    f"!/{graph.LAUNCHER}",
]


def create(
    folder: Path,
    profile: str | None,
    source: Path | None,
    target: Path | None = None,
    val: Sequence[str] = (),
    test: Sequence[str] = (),
    class_map: ClassMap | None = None,
    assignments: Sequence[str] = (),
) -> Params:
    """`val` and `test` hold `NAME=PATH`. Nothing is written unless the settings and the data can be used."""
    check_output_folder(folder)
    profile = profile or (_default_profile() if source else "demo")
    if profile not in PROFILES:
        raise FoglineError(f"There is no profile {profile}. Choose from: {', '.join(PROFILES)}.")
    if not source and (target or val or test):
        raise FoglineError("--target, --val and --test go with --source, the labelled images to train on. Add it.")
    data: dict[str, Any] = {"source": str(source), "val": _named("--val", val), "test": _named("--test", test)}
    if target:
        data["target"] = str(target)
        if profile in LABELLED_TARGETS:
            data["target_labels"] = str(target)
            data["test"] = data["test"] or {LABELLED_TARGETS[profile]: {"path": str(target), "split": "val"}}
    tree = copy.deepcopy(merged(PROFILES[profile], {"data": data if source else DEMO_DATA}))
    if class_map and class_map.classes:
        tree["data"] |= {"classes": class_map.classes, "ignore": []}
    if class_map and class_map.ignore:
        tree["data"]["ignore"] = class_map.ignore
    if source and not target:
        # With a target in place, the methods can say which of them need one.
        full = stored.validated(merged(tree, {"data": {"target": ".", "target_labels": "."}}))
        tree["compare"] = [
            name for name in full.compare if not (methods.needs_target(full, name) or methods.is_oracle(full, name))
        ]
    tree = stored.commented(stored.validated(tree))
    stored.assign(tree, assignments)
    asks_for_depth = any(re.match(r"depth|.*visibility=", assignment) for assignment in assignments)
    params = preflight.settle(tree, folder, None, may_use_ramp=not asks_for_depth)

    with atomic(folder) as partial:
        partial.mkdir()
        stored.write_yaml(partial / stored.FILE, tree)
        has_git = bool(shutil.which("git"))
        if has_git:
            subprocess.run(["git", "init", "--quiet"], cwd=partial, check=True)
        _write_dvc_config(partial, has_git)
        (partial / ".gitignore").write_text("\n".join(STATE) + "\n")
        (partial / ".dvcignore").write_text("# Files that DVC should not watch, one pattern a line.\n")
        refresh(partial, params)
    return params


def configure(workspace: Path, assignments: Sequence[str]) -> Params:
    """Write `--set` options into `params.yaml`, if they leave it usable, and bring `dvc.yaml` up to date."""
    tree = stored.read_tree(workspace)
    before = copy.deepcopy(tree)
    stored.assign(tree, assignments)
    params = preflight.settle(tree, workspace, before)
    if tree != before:
        stored.write_yaml(workspace / stored.FILE, tree)
    refresh(workspace, params)
    return params


def refresh(workspace: Path, params: Params) -> None:
    graph.write_graph(workspace, params)
    for path, text in ((graph.LAUNCHER, LAUNCHER), (PYTHON, sys.executable)):
        with atomic(workspace / path) as partial:
            partial.write_text(text)


def _write_dvc_config(workspace: Path, has_git: bool) -> None:
    """What `dvc init` writes, with the telemetry off for plain `dvc` too, and a cache that links and does not copy."""
    core = {"analytics": "false", "check_update": "false"} | ({} if has_git else {"no_scm": "true"})
    lines = ["[core]", *(f"    {key} = {value}" for key, value in core.items())]
    (workspace / ".dvc").mkdir()
    (workspace / DVC_CONFIG).write_text("\n".join([*lines, "[cache]", '    type = "reflink,hardlink,copy"', ""]))
    (workspace / ".dvc/.gitignore").write_text("/config.local\n/tmp\n/cache\n")


def _default_profile() -> str:
    import torch

    return "gpu" if torch.cuda.is_available() else "cpu"


def _named(option: str, values: Sequence[str]) -> dict[str, str]:
    sets: dict[str, str] = {}
    for value in values:
        name, _, path = value.partition("=")
        if not (name and path):
            raise FoglineError(f"{option} {value} lacks a name or a path. Write NAME=PATH, as in fog=photos/fog.")
        if name in sets:
            raise FoglineError(f"{option} names two sets {name}. Give each its own name.")
        sets[name] = path
    return sets
