"""What a reader hands back: the images that it found, each with a way to get its boxes as the file states them."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...images import FileError
from ..dataset import Problem, counted, some
from ..model import Camera, Kind


class Row(NamedTuple):
    """One box, converted to the model's corners and not yet checked."""

    name: str | None  # None: it holds for every class
    box: tuple[float, float, float, float]
    kind: Kind = Kind.OBJECT
    place: int | str | None = None  # a line number, or words such as "annotation 7"


@dataclass
class Sheet:
    """The labels of one image."""

    file: Path
    rows: list[Row] = field(default_factory=list)
    size: tuple[float, float] | None = None  # the width and height that the file states
    fractions: bool = False  # corners are shares of the image's width and height
    rejected: list[Problem] = field(default_factory=list)  # one for each box that is left out

    def problem(self, place: int | str | None, cause: str, remedy: str) -> Problem:
        if isinstance(place, str):
            return Problem(self.file, None, f"{place}: {cause}", remedy)
        return Problem(self.file, place, cause, remedy)

    def reject(self, place: int | str | None, cause: str, remedy: str) -> None:
        self.rejected.append(self.problem(place, f"{cause}, so the box is left out", remedy))


@dataclass
class Entry:
    """One image. Its labels are read only when someone asks for them."""

    path: Path
    sheet: Sheet | Callable[[], Sheet] | None = None  # None: the labels never mention it
    split: str | None = None
    group: str | None = None
    tags: Mapping[str, str] = field(default_factory=dict)
    camera: Camera | None = None
    withheld: bool = False  # the makers publish no labels for it, which is no problem
    size: tuple[int, int] | None = None  # given where `path` is no image file that could be opened
    alias: Path | None = None  # the path to name it by, where `path` holds many images
    row: int | None = None


@dataclass
class Listing:
    format: str
    entries: list[Entry] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)  # those declared, in order; others follow, sorted
    problems: list[Problem] = field(default_factory=list)
    files: list[Path] = field(default_factory=list)  # those read, besides the sheets' own

    @contextmanager
    def reading(self, file: Path, fatal: bool = True) -> Iterator[None]:
        """Note that `file` is read. If it cannot be, the block ends and the reader goes on to find what else is wrong."""
        self.files.append(file)
        try:
            yield
        except FileError as error:
            self.problems.append(Problem.of(error, fatal))

    def images_absent(self, file: Path, names: list[str]) -> None:
        if names:
            cause = f"no single image file fits the labels of {counted(len(names), 'image')} ({some(names)})"
            self.problems.append(Problem(file, None, cause, "Add the images, or correct their names."))
