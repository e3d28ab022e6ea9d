"""Outputs that appear whole or not at all, and the version stamp on stored JSON."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from .errors import FoglineError

FORMAT_VERSION = 1


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a path at which to build a file or a folder; it moves to `path` only if the block succeeds.

    A file replaces a file. A folder never replaces one that holds anything.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    beside = Path(tempfile.mkdtemp(prefix=".partial-", dir=path.parent))
    try:
        yield beside / path.name
        (beside / path.name).replace(path)
    finally:
        shutil.rmtree(beside, ignore_errors=True)


def check_output_folder(out: Path, *inputs: Path) -> None:
    """Refuse an output folder that lies inside an input or already holds files."""
    for folder in inputs:
        if out.resolve().is_relative_to(folder.resolve()):
            raise FoglineError(f"{out} is inside the input {folder}, which is only read. Name a folder outside it.")
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise FoglineError(f"{out} already exists and is not an empty folder. Name a new one, or remove it first.")


def check_output_file(out: Path, *inputs: Path) -> None:
    """Refuse an output file that is a folder, or that would replace an input or a file in an input folder."""
    if out.is_dir():
        raise FoglineError(f"{out} is a folder. Name a file to write.")
    if out.exists() and any(out.samefile(each) or out.resolve().is_relative_to(each.resolve()) for each in inputs):
        raise FoglineError(f"{out} is one of the inputs, which are only read. Name another file.")


def write_json(path: Path, value: Any, indent: int | None = None) -> None:
    with atomic(path) as partial:
        partial.write_text(json.dumps(value, indent=indent, allow_nan=False) + "\n", encoding="utf-8")


def store(path: Path, record: dict[str, Any]) -> None:
    """Write one of fogline's own JSON records, stamped with the format version."""
    write_json(path, {"format_version": FORMAT_VERSION, **record})


def recall(path: Path) -> dict[str, Any]:
    """Read a record that `store` wrote."""
    record: dict[str, Any] = json.loads(path.read_bytes())
    check_version(record.pop("format_version"), path)
    return record


def check_version(version: int, path: str | os.PathLike[str]) -> None:
    if version > FORMAT_VERSION:
        raise FoglineError(
            f"{path} has format version {version}; this fogline reads up to {FORMAT_VERSION}. Upgrade it."
        )
