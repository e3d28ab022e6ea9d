"""A data set as it was read, with everything that is wrong in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..errors import FoglineError
from ..images import FileError
from .model import Labels, Photo

MOST_WARNINGS_SHOWN = 30


@dataclass(frozen=True)
class Problem:
    file: Path
    line: int | None
    cause: str
    remedy: str
    fatal: bool = False  # else what it touches is left out, and the rest can be used

    @classmethod
    def of(cls, error: FileError, fatal: bool = False) -> "Problem":
        return cls(error.file, error.line, error.cause, error.remedy, fatal)

    def __str__(self) -> str:
        return printable(str(FileError(self.file, self.cause, self.remedy, self.line)))


@dataclass(frozen=True)
class Dataset:
    format: str
    root: Path  # the folder that the photos' names are relative to
    photos: list[Photo]  # sorted by name
    labels: list[Labels | None]  # None: never mentioned, or unreadable, and so not background
    classes: list[str]
    problems: list[Problem]
    label_files: list[Path]  # every file that was read besides the photos: labels, lists, calibration

    def require_usable(self) -> None:
        if any(problem.fatal for problem in self.problems):
            raise FoglineError("\n".join([f"{self.root} cannot be used:", *shortened(problem_lines(self.problems))]))


def problem_lines(problems: Sequence[Problem]) -> list[str]:
    """The fatal ones first. The others are often their reasons."""
    errors = [f"error: {problem}" for problem in problems if problem.fatal]
    return errors + [f"warning: {problem}" for problem in problems if not problem.fatal]


def shortened(lines: Sequence[str]) -> list[str]:
    """Problem lines for a terminal: every error, and the first warnings."""
    most = sum(line.startswith("error") for line in lines) + MOST_WARNINGS_SHOWN
    rest = [f"and {len(lines) - most:,} more, which `fogline check --json` lists"] if len(lines) > most else []
    return [f"  {line}" for line in (*lines[:most], *rest)]


def printable(text: str) -> str:
    """Control characters and undecodable bytes as escapes, so that a name cannot steer or crash a terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else ascii(c)[1:-1] for c in text)


def some(names: Sequence[object], most: int = 3) -> str:
    """The first few of a list, for a message."""
    more = f" and {len(names) - most} more" if len(names) > most else ""
    return ", ".join(str(name) for name in names[:most]) + more


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 'es' if noun.endswith(('x', 's')) else 's'}"
