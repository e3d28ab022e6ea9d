"""A training that survives its process: the next run of the same stage on the same inputs carries it on."""

import hashlib
import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from functools import reduce
from importlib.metadata import version
from operator import getitem
from pathlib import Path

from dvc.dependency import loads_from
from dvc.repo import Repo
from dvc.stage import Stage

from fogline.pipeline import graph, layout
from fogline.pipeline.settings import Params
from fogline.training.checkpoint import Checkpoint

from .record import Record, now
from .tracking import Tracker

RECORD, CHECKPOINT = "record.json", "checkpoint.safetensors"


class Job:
    """The scratch folder of a training, named after its settings, data and code."""

    def __init__(self, params: Params, name: str, *command: str):
        stage = graph.stage_of(params, *command)
        assert stage
        tree = params.model_dump(mode="json")
        code = {"version": version("fogline"), "digest": layout.code(command[0]).read_text().strip()}
        data = _hashes([Path(dep).as_posix() for dep in stage.deps])
        own = {key: reduce(getitem, key.split("."), tree) for key in stage.params}
        self.folder = layout.SCRATCH / name / hashlib.sha256(json.dumps([own, data, code]).encode()).hexdigest()[:16]
        self.checkpoint = Checkpoint(self.folder / CHECKPOINT, params.compute.checkpoint_seconds)
        # A method and its augmentation go under the same names in every run, so that MLflow lines them up.
        settings = {"data": {key: tree["data"][key] for key in ("classes", "ignore", "size")}}
        settings |= {key.partition(".")[0].replace("methods", "method"): value for key, value in own.items()}
        resumed = (self.folder / RECORD).is_file()
        self.record = Record.load(self.folder / RECORD) if resumed else Record(name, settings, data, code)
        self.tracker = Tracker(params)

    def log(self, step: int, values: dict[str, float]) -> None:
        # A resumed training repeats the steps since its checkpoint.
        if not any(row["step"] == step and values.keys() <= row.keys() for row in reversed(self.record.curves)):
            self.record.curves.append({"step": step, "time": now(), **values})
            self.record.save(self.folder / RECORD)
        with self.tracker.if_reachable() as reachable:
            if reachable:
                self.tracker.follow(self.record)

    @contextmanager
    def running(self) -> Iterator[None]:
        """Around the training and the saving of its model."""
        for other in self.folder.parent.glob("*"):
            if other != self.folder:
                if (other / RECORD).is_file():
                    self._end(Record.load(other / RECORD), "KILLED")
                shutil.rmtree(other)
        self.record.save(self.folder / RECORD)
        try:
            yield
        except BaseException as error:
            self._end(self.record, "FAILED" if isinstance(error, Exception) else "KILLED")
            raise
        self.record.ended = now()
        self.record.save(layout.run(self.record.name))
        if losses := [f"{row['step']},{row['loss']}\n" for row in self.record.curves if "loss" in row]:
            layout.curve(self.record.name).write_text("".join(["step,loss\n", *losses]))
        self._end(self.record, "FINISHED")
        shutil.rmtree(self.folder.parent)

    def _end(self, record: Record, status: str) -> None:
        with self.tracker.if_reachable() as reachable:
            if reachable:
                self.tracker.end(record, status)


def _hashes(paths: list[str]) -> dict[str, str]:
    """As `dvc.lock` has them. DVC has just worked them out, and remembers."""
    with Repo() as repo:
        stage = Stage(repo, str(Path(graph.FILE).resolve()))
        return {dep.def_path: dep.get_hash().value for dep in loads_from(stage, sorted(set(paths)))}
