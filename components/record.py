"""A training's record: all that MLflow is told of it. It is an output of the stage, so an outage loses none of it."""

import uuid
from dataclasses import asdict, dataclass, field
from pathlib import Path
from time import time_ns
from typing import Any

from fogline.files import recall, store


def now() -> int:
    """In milliseconds, as MLflow counts."""
    return time_ns() // 1_000_000


@dataclass
class Record:
    name: str
    settings: dict[str, Any]
    data: dict[str, str]  # DVC's hash of each dependency
    code: dict[str, str]  # fogline's version, and the digest of the stage's code
    key: str = field(default_factory=lambda: uuid.uuid4().hex)  # finds the run in any MLflow, as its id would not
    started: int = field(default_factory=now)
    ended: int | None = None
    curves: list[dict[str, float]] = field(default_factory=list)  # each row has a `step` and a `time`

    def save(self, path: Path) -> None:
        store(path, asdict(self))

    @classmethod
    def load(cls, path: Path) -> "Record":
        return cls(**recall(path))
