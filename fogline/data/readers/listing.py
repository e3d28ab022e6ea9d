"""What a reader hands back: the images that it found, each with a way to get its boxes as the file states them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ...images import FileError
from ..dataset import Problem, counted, some
from ..model import Camera, Kind

Box = tuple[float, float, float, float]


def from_inclusive(corners: Sequence[float], first: int) -> Box:
    """From pixel numbers that count from `first`. Swapped corners stay so, and are not taken for a thin box."""
    x1, y1, x2, y2 = corners
    return (x1 - first, y1 - first, x2 - first + 1, y2 - first + 1) if x1 <= x2 and y1 <= y2 else (x1, y1, x2, y2)


def from_centre(x: float, y: float, width: float, height: float) -> Box:
    return x - width / 2, y - height / 2, x + width / 2, y + height / 2


def from_polygon(points: Sequence[float]) -> Box:
    """The extent of x, y, x, y..."""
    return min(points[::2]), min(points[1::2]), max(points[::2]), max(points[1::2])


class Row(NamedTuple):
    """One box, converted to the model's corners and not yet checked."""

    name: str | None  # None: it holds for every class
    box: Box
    kind: Kind = Kind.OBJECT
    place: int | str | None = None  # a line number, or words such as "annotation 7"


@dataclass
class Sheet:
    """The labels of one image."""

    file: Path  # the image itself, where the lack of a file means background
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
        """Note that `file` is read. If it cannot be, the block ends and the reader goes on with the rest."""
        self.files.append(file)
        try:
            yield
        except FileError as error:
            self.problems.append(Problem.of(error, fatal))

    def images_absent(self, file: Path, names: list[str]) -> None:
        if names:
            cause = f"no single image file fits the labels of {counted(len(names), 'image')} ({some(names)})"
            self.problems.append(Problem(file, None, cause, "Add the images, or correct their names."))
