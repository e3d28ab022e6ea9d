"""The files below a data set's folder, listed once, and what their paths say."""

import os
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from pathlib import Path

from ...images import SUFFIXES

SPLIT_WORDS = {
    **dict.fromkeys(("train", "training", "trainval"), "train"),
    **dict.fromkeys(("val", "valid", "validation"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
_SPLIT_FOLDER = re.compile(r"(?:obj_|images?[_-])?([a-z]+)(?:[_-]?\d{4}|_data|[_-]?(?:images?|set))?")
_NOT_PHOTOS = re.compile(
    r"depths?([_-]?maps?)?|disparity|masks?|seg_?maps|segmentation(class|object)(aug)?|semantic(_rgb)?"
    r"|gtfine|gtcoarse|panoptic_.*|stuff_.*_pixelmaps"
)


class Tree:
    def __init__(self, root: Path, files: Sequence[Path], named: Path | None = None, need_images: bool = True) -> None:
        self.root = root  # absolute
        self.files = files
        self.named = named  # the label file that the user gave in place of a folder
        self.need_images = need_images
        self._by_suffix: dict[str, list[Path]] = defaultdict(list)
        for file in files:
            self._by_suffix["image" if file.suffix.lower() in SUFFIXES else file.suffix.lower()].append(file)
        self.images = self._by_suffix["image"]

    def ending(self, *suffixes: str) -> list[Path]:
        return [file for suffix in suffixes for file in self._by_suffix[suffix]]

    def folders(self, path: Path) -> tuple[str, ...]:
        """The folders between the root and `path`, in lower case."""
        return tuple(part.lower() for part in path.parts[len(self.root.parts) : -1])

    @cached_property
    def photos(self) -> list[Path]:
        """The images, but for those in folders of depth maps and masks."""
        return [path for path in self.images if self.is_photo(path)] or self.images

    def is_photo(self, path: Path) -> bool:
        return not any(map(_NOT_PHOTOS.fullmatch, self.folders(path)))

    def split(self, path: Path) -> str | None:
        """The split that a folder such as `valid` or `train2017` names; the innermost wins."""
        return folder_split(self.folders(path))


@lru_cache(maxsize=1024)
def folder_split(folders: tuple[str, ...]) -> str | None:
    for folder in reversed(folders):
        match = _SPLIT_FOLDER.fullmatch(folder)
        if match and match[1] in SPLIT_WORDS:
            return SPLIT_WORDS[match[1]]
    return None


def file_split(path: Path) -> str | None:
    """The split that a file such as `instances_val2017.json` names."""
    splits = [SPLIT_WORDS[word] for word in re.findall("[a-z]+", path.stem.lower()) if word in SPLIT_WORDS]
    return splits[-1] if splits else None


def absolute(path: Path) -> Path:
    """Without `..`, and with links kept, so that names stay as the user sees them."""
    return Path(os.path.normpath(path.absolute()))


def written_parts(name: str) -> tuple[str, ...]:
    """The parts of a path as a label file spells it, on any system, without those that could lead out of a folder."""
    return tuple(part for part in name.strip().replace("\\", "/").split("/") if part not in ("", ".", ".."))


def loose(text: str) -> str:
    """A file name as Windows and macOS compare it."""
    return unicodedata.normalize("NFC", text).lower()


class Finder:
    """Finds the file that a written path means, though it was written on another machine or from another folder."""

    def __init__(self, files: Iterable[Path]) -> None:
        self._by_ending: dict[tuple[str, ...], list[Path]] = defaultdict(list)
        for file in files:
            parts = tuple(loose(str(file)).split(os.sep))  # noqa: PTH206
            for start in range(1, len(parts)):
                self._by_ending[parts[start:]].append(file)

    def find(self, name: str) -> tuple[list[Path], int]:
        """The files that share the longest ending with `name`, and the number of parts in that ending."""
        written = written_parts(name)
        parts = tuple(map(loose, written))
        for start in range(len(parts)):
            if found := self._by_ending.get(parts[start:]):
                length = len(parts) - start
                return [file for file in found if file.parts[-length:] == written[start:]] or found, length
        return [], 0
