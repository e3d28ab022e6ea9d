"""Joining the classes of different data sets by name."""

import unicodedata
from collections.abc import Mapping, Sequence

import numpy as np

from ..errors import FoglineError
from .dataset import Dataset, printable, some
from .model import ANY_CLASS, Kind, LabelledSet, Labels

_BACKGROUND = -2


def fold(name: str) -> str:
    """What two spellings of one name share: padding, letter case and the coding of accents do not count."""
    return unicodedata.normalize("NFC", " ".join(name.split()).casefold())


class ClassMap:
    """The classes to detect, each with the data sets' names for it, and the names that count neither way."""

    def __init__(self, classes: Mapping[str, Sequence[str]], ignore: Sequence[str] = ()) -> None:
        self.classes = {name.strip(): [alias.strip() for alias in aliases] for name, aliases in classes.items()}
        self.ignore = [name.strip() for name in ignore]
        self.names = list(self.classes)
        self._ignored = {fold(name) for name in ignore}
        self._indices: dict[str, int] = {}
        for index, (name, aliases) in enumerate(self.classes.items()):
            for alias in (name, *aliases):
                if fold(alias) in self._ignored:
                    raise FoglineError(f"{alias!r} is both in class {name!r} and ignored. Keep it in one of the two.")
                first = self._indices.setdefault(fold(alias), index)
                if first != index:
                    raise FoglineError(
                        f"{alias!r} is in two classes, {self.names[first]!r} and {name!r}. Keep it in one of them."
                    )

    @classmethod
    def parse(cls, class_options: Sequence[str], ignore: str | None = None) -> "ClassMap":
        """From the command line's `NAME=A,B` or `NAME` options, and its `A,B` of names to ignore."""
        classes: dict[str, list[str]] = {}
        for option in class_options:
            name, equals, listed = option.partition("=")
            aliases = _comma_list(listed) if equals else [name]
            if not name.strip() or not aliases:
                raise FoglineError(f"--class {option!r} lacks a name. Write NAME or NAME=A,B, as in vehicle=car,bus.")
            classes.setdefault(name.strip(), []).extend(aliases)
        return cls(classes, _comma_list(ignore or ""))

    def resolved(self, source_classes: Sequence[str]) -> "ClassMap":
        """This map checked against the source's names; with no classes given, every name not ignored is a class."""
        found = printable(some(source_classes, 100)) or "none"
        if not self.classes:
            kept = {name: [name] for name in source_classes if fold(name) not in self._ignored}
            if not kept:
                raise FoglineError(
                    f"No class is left to detect (names found: {found}). Give a labelled data set, or ignore less."
                )
            return ClassMap(kept, self.ignore)
        matched = {self.index(name) for name in source_classes}
        unmatched = [
            f"--class {name}={','.join(aliases)} matches nothing in the labels."
            for index, (name, aliases) in enumerate(self.classes.items())
            if index not in matched
        ]
        if unmatched:
            raise FoglineError("\n".join([*unmatched, f"Use the names found there: {found}."]))
        return self

    def index(self, name: str) -> int | None:
        """The class that a data set's name belongs to; None for background and for ignored names."""
        return self._indices.get(fold(name))

    def apply(self, dataset: Dataset) -> LabelledSet:
        """The labelled photos, with boxes in this map's classes."""
        # ANY_CLASS is -1, so as an index it picks the entry added at the end.
        table = np.array([*map(self._target, dataset.classes), ANY_CLASS], np.int64)
        photos, mapped = [], []
        for photo, labels in zip(dataset.photos, dataset.labels, strict=True):
            if labels is not None:
                classes = table[labels.classes]
                kinds = np.where((classes == ANY_CLASS) & (labels.classes != ANY_CLASS), Kind.REGION, labels.kinds)
                photos.append(photo)
                mapped.append(Labels(labels.boxes, classes, kinds.astype(np.uint8))[classes != _BACKGROUND])
        if not photos:
            raise FoglineError(
                f"{dataset.root} has no labels. Name the folder that holds both the images and their label files."
            )
        return LabelledSet(photos, mapped, self.names)

    def _target(self, name: str) -> int:
        return ANY_CLASS if fold(name) in self._ignored else self._indices.get(fold(name), _BACKGROUND)


def _comma_list(text: str) -> list[str]:
    return [name.strip() for name in text.split(",") if name.strip()]
