"""Finding the images that a JSON file of many images' labels mentions."""

import json
import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ..dataset import Problem, counted, some
from .listing import Entry, Listing, Sheet
from .parsing import peek
from .tree import Finder, Tree, file_split, folder_split, loose, written_parts


def json_start(file: Path) -> str:
    start = peek(file)
    return start.decode(json.detect_encoding(start), "ignore").lstrip()


class Mentions:
    """Gathers a listing's entries from the names in its label files."""

    def __init__(self, tree: Tree, listing: Listing, images: Sequence[Path]) -> None:
        self._tree, self._listing, self._images = tree, listing, set(images)
        self._finder = Finder(images)
        parents = {path.parent for path in tree.photos}
        self._homes = {folder for parent in parents for folder in (parent, *parent.parents)}
        self._splits = {tree.split(path) for path in images}
        self._entries: dict[Path, Entry] = {}
        self._absent: list[tuple[Path, str]] = []
        self._repeated: list[tuple[Path, str]] = []

    def add(self, file: Path, mentioned: Sequence[tuple[str, Entry]]) -> None:
        """Take one file's image names, each with an entry whose path and split are yet to be set."""
        tree = self._tree
        split = file_split(file) or tree.split(file)
        home = next((folder for folder in file.parents if folder in self._homes), tree.root)
        uses = Counter(loose("".join(written_parts(name)[-1:])) for name, _ in mentioned)
        for name, entry in mentioned:
            path = self._locate(name, home, split, uses)
            if path is None and not tree.need_images and written_parts(name):
                path = self._stand_in(file, split, name)
                entry = replace(entry, size=_size_without_image(entry))
            if path is None:
                self._absent.append((file, name))
                continue
            entry = replace(entry, path=path, split=split or tree.split(path))
            first = self._entries.setdefault(path, entry)
            if first is not entry:
                # A file of all the labels often lies beside those of the splits; that is no mistake.
                if first.split == entry.split or (first.split and entry.split):
                    self._repeated.append((file, name))
                first.split = entry.split if first.split in (None, "train") and entry.split else first.split

    def finish(self, test_withheld: bool = False) -> None:
        """Put the entries in the listing, with the photos that no file mentions."""
        tree, listing = self._tree, self._listing
        if self._absent:
            listing.images_absent(self._absent[0][0], [name for _, name in self._absent])
        if self._repeated:
            names = [name for _, name in self._repeated]
            cause = f"labels are given again for {counted(len(names), 'image')} ({some(names)}); the first are used"
            listing.problems.append(Problem(self._repeated[0][0], None, cause, "List each image once."))
        listing.entries += self._entries.values()
        others = [path for path in self._images.intersection(tree.photos) if path not in self._entries]
        if tree.named is None:
            listing.entries += [
                Entry(path, split=tree.split(path), withheld=test_withheld and tree.split(path) == "test")
                for path in others
            ]
            return
        folders = {path.parent for path in self._entries}
        if beside := sorted(path.name for path in others if path.parent in folders):
            cause = f"it never mentions {counted(len(beside), 'image')} beside its own ({some(beside)}), left out"
            listing.problems.append(Problem(tree.named, None, cause, "List them if they belong to this set."))

    def _locate(self, name: str, home: Path, split: str | None, uses: Counter[str]) -> Path | None:
        written = written_parts(name)
        for path in (home.joinpath(*written), home.joinpath("images", *written)):
            if path in self._images:
                return path
        found, length = self._finder.find(name)
        found = [path for path in found if path.parts[: len(home.parts)] == home.parts] or (found if length > 1 else [])
        if split is not None and split in self._splits:  # val/1.jpg is not the missing train/1.jpg
            said = [folder_split(self._tree.folders(path)[: 1 - length or None]) for path in found]
            same = [path for path, other in zip(found, said, strict=True) if other == split]
            found = same or [path for path, other in zip(found, said, strict=True) if other is None]
        if len(found) > 1:
            found = [path for path in found if self._tree.is_photo(path)]
        if len(found) != 1 or (length == 1 < len(written) and uses[loose(written[-1])] > 1):
            return None  # nor is b/1.jpg the missing a/1.jpg
        return found[0]

    def _stand_in(self, file: Path, split: str | None, name: str) -> Path:
        """Where an absent image would be. Splits that share a folder may use the same names, so each gets its own."""
        apart = split if split and self._tree.named is None and self._tree.split(file) is None else ""
        return file.parent.joinpath(apart, *written_parts(name))


def _size_without_image(entry: Entry) -> tuple[int, int]:
    """As stated, else just large enough for the boxes."""
    sheet = entry.sheet if isinstance(entry.sheet, Sheet) else Sheet(entry.path)
    width, height = sheet.size or (max([1.0, *(row.box[side] for row in sheet.rows)]) for side in (2, 3))
    return math.ceil(min(width, 1e9)), math.ceil(min(height, 1e9))
