"""Choosing photos by split and tag, and holding some out."""

import hashlib
import re
from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence

from ..errors import FoglineError
from .classes import fold
from .dataset import some
from .model import Photo

FEWEST_GUESSED_GROUPS = 4


def select(
    photos: Sequence[Photo], split: str | None, tags: Mapping[str, Sequence[str]], limit: int | None, seed: int
) -> list[int]:
    """Ascending indices of the photos in `split` with one of each tag's values; a seeded `limit` of them."""
    kept = list(range(len(photos)))
    if split is not None:
        kept = _having(kept, [photo.split for photo in photos], "split", [split])
    for tag, wanted in tags.items():
        kept = _having(kept, [photo.tags.get(fold(tag)) for photo in photos], tag, wanted)
    if limit is not None:
        kept = sorted(sorted(kept, key=lambda index: _draw(seed, photos[index].name))[:limit])
    return kept


def train_test(photos: Sequence[Photo], seed: int, test_share: float = 0.15) -> tuple[list[int], list[int]]:
    """Ascending indices to train on and to hold out: the set's own split, else a seeded one by group."""
    by_split: dict[str | None, list[int]] = defaultdict(list)
    for index, photo in enumerate(photos):
        by_split[photo.split].append(index)
    train, held_out = by_split["train"] or by_split[None], by_split["val"] or by_split["test"]
    if train and held_out:
        return train, held_out
    if len(photos) < 2:
        raise FoglineError("At least two labelled images are needed: one to train on and one to test on. Add more.")
    held_out = _seeded_test(photos, seed, max(1.0, test_share * len(photos)))
    return sorted(set(range(len(photos))) - set(held_out)), held_out


def _having(indices: list[int], values: Sequence[str | None], what: str, wanted: Sequence[str]) -> list[int]:
    accepted = {fold(value) for value in wanted}
    kept = [index for index in indices if values[index] in accepted]
    if not kept:
        found = sorted({value for index in indices if (value := values[index]) is not None})
        remedy = f"Choose among those found: {some(found, 30)}." if found else f"These have no {what}; drop the filter."
        raise FoglineError(f"No image has the {what} {' or '.join(wanted)}. {remedy}")
    return kept


def _draw(seed: int, name: str) -> bytes:
    """A random rank that depends on nothing else, so that adding photos hardly moves the others."""
    return hashlib.blake2b(f"{seed}/{name!a}".encode(), digest_size=8).digest()


def _seeded_test(photos: Sequence[Photo], seed: int, wanted: float) -> list[int]:
    if any(photo.group for photo in photos):
        groups = _grouped(photos, lambda photo: photo.group or photo.name)
        if len(groups) > 1:
            return _fill(groups, seed, wanted)
    for guess in (_folder, _video, _original):
        groups = _grouped(photos, guess)
        held_out = _fill(groups, seed, wanted)
        if len(groups) >= FEWEST_GUESSED_GROUPS and wanted / 2 <= len(held_out) <= wanted * 2:
            return held_out
    return _fill(_grouped(photos, lambda photo: photo.name), seed, wanted)


def _folder(photo: Photo) -> str:
    return photo.name.rpartition("/")[0]


def _original(photo: Photo) -> str:
    """The name without its suffix, and without the hash that Roboflow gives each augmented copy of a photo."""
    return re.sub(r"(_[A-Za-z]{3,4}\.rf\.\w+)?\.\w+$", "", photo.name)


def _video(photo: Photo) -> str:
    return _original(photo).rstrip("0123456789")


def _grouped(photos: Sequence[Photo], key: Callable[[Photo], str]) -> dict[str, list[int]]:
    groups = defaultdict(list)
    for index, photo in enumerate(photos):
        groups[key(photo)].append(index)
    return groups


def _fill(groups: Mapping[str, list[int]], seed: int, wanted: float) -> list[int]:
    """Whole groups in seeded order, each if it brings the count nearer to `wanted`; never none, nor all of several."""
    order = sorted(groups, key=lambda name: _draw(seed, name))
    held_out: list[int] = []
    left = sum(map(len, groups.values()))
    for name in order:
        size = len(groups[name])
        if len(held_out) + size / 2 < wanted and size < left:
            held_out += groups[name]
            left -= size
    return sorted(held_out or groups[min(order, key=lambda name: len(groups[name]))])
