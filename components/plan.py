"""Refuse a graph that is out of date, and write down which code each stage runs."""

from pathlib import Path

from fogline.errors import FoglineError
from fogline.pipeline import graph, sources
from fogline.pipeline.settings import Params


def run(params: Params) -> None:
    if not graph.is_current(Path(), params):
        raise FoglineError("dvc.yaml no longer matches params.yaml. `fogline plan` rewrites it, as `fogline run` does.")
    sources.write_digests(Path(), params)
