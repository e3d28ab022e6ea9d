"""The predictions file: a JSON list of `{file, class, score, box}`, from fogline or from any other detector."""

import json
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path, PureWindowsPath
from typing import Annotated, Any, TypedDict

import numpy as np
from pydantic import Field, FiniteFloat, TypeAdapter, ValidationError

from ..data.classes import ClassMap
from ..data.dataset import printable, some
from ..data.model import Detections, Photo
from ..data.reading import read_dataset
from ..files import atomic
from ..images import FileError
from .matching import Protocol, match
from .metrics import score

_Entry = TypedDict(
    "_Entry",
    {
        "file": str,
        "class": str,
        "score": Annotated[float, Field(ge=0, le=1)],
        "box": tuple[FiniteFloat, FiniteFloat, FiniteFloat, FiniteFloat],
    },
)
_SHAPE = 'Write a JSON list of {"file": "a.jpg", "class": "car", "score": 0.9, "box": [x1, y1, x2, y2]}'
_BACKGROUND = -1


def write_predictions(
    path: Path, places: Iterable[Mapping[str, object]], found: Iterable[Detections], class_names: Sequence[str]
) -> None:
    """Each of `places` names an image's `file`. Nothing is rounded, so the file scores as `found` does."""
    with atomic(path) as partial, partial.open("w", encoding="utf-8") as out:
        separator = ""
        out.write("[")
        for each, place in zip(found, places, strict=False):
            rows = zip(each.classes.tolist(), each.scores.tolist(), each.boxes.tolist(), strict=True)
            entries = [{**place, "class": class_names[i], "score": s, "box": box} for i, s, box in rows]
            if entries:
                out.write(separator + json.dumps(entries, allow_nan=False)[1:-1])
                separator = ",\n"
        out.write("]\n")


def read_predictions(path: Path, photos: Sequence[Photo], class_map: ClassMap) -> list[Detections]:
    """The detections of each photo, best first, in the classes of a resolved map. Other classes are left out."""
    entries = _entries(path)
    boxes = np.array([entry["box"] for entry in entries], np.float64).reshape(-1, 4)
    if len(backwards := np.flatnonzero((boxes[:, 2:] < boxes[:, :2]).any(axis=1))):
        cause = f"entry {backwards[0] + 1} has the box {boxes[backwards[0]].tolist()}, which ends before it starts"
        raise FileError(path, cause, "Give corners in pixels, x1, y1, x2, y2, and no width or height")
    photo_of = _match_files(path, dict.fromkeys(entry["file"] for entry in entries), photos)
    class_of = _match_classes(path, dict.fromkeys(entry["class"] for entry in entries), class_map)
    images = np.array([photo_of[entry["file"]] for entry in entries], np.int64)
    classes = np.array([class_of[entry["class"]] for entry in entries], np.int64)
    scores = np.array([entry["score"] for entry in entries], np.float64)

    order = np.lexsort((-scores, images))
    order = order[classes[order] != _BACKGROUND]
    ends = np.searchsorted(images[order], np.arange(len(photos)), "right")
    return [Detections(boxes[rows], scores[rows], classes[rows]) for rows in np.split(order, ends)[:-1]]


def score_file(
    truth: Path, predictions: Path, class_map: ClassMap, protocol: Protocol = "coco", threshold: float = 0.25
) -> dict[str, Any]:
    """The keys of `score`, for a data set of any format. A JSON data set's images need not be there."""
    dataset = read_dataset(truth, need_images=False)
    dataset.require_usable()
    # A named class that this set lacks scores None; only a map that fits nothing is a mistake.
    if all(class_map.index(name) is None for name in dataset.classes):
        class_map = class_map.resolved(dataset.classes)
    data = class_map.apply(dataset)
    every = read_predictions(predictions, dataset.photos, class_map)
    found = [each for each, labels in zip(every, dataset.labels, strict=True) if labels is not None]
    return score(match(data.labels, found, len(data.classes), protocol), data.classes, threshold)


def _entries(path: Path) -> list[_Entry]:
    try:
        return TypeAdapter(list[_Entry]).validate_json(path.read_text("utf-8-sig"), strict=True)
    except OSError as error:
        raise FileError(path, f"cannot be read ({error.strerror})", "Name a file of predictions") from None
    except UnicodeDecodeError:
        raise FileError(path, "this is not UTF-8 text", _SHAPE) from None
    except ValidationError as error:
        first = error.errors()[0]
        place = [f"entry {int(number) + 1}" for number in first["loc"][:1]] + [repr(key) for key in first["loc"][1:2]]
        raise FileError(path, ": ".join([*place, first["msg"]]), _SHAPE) from None


def _match_classes(path: Path, names: Iterable[str], class_map: ClassMap) -> dict[str, int]:
    class_of = {name: _BACKGROUND if (index := class_map.index(name)) is None else index for name in names}
    if set(class_of.values()) == {_BACKGROUND}:
        cause = f"none of its classes ({some(list(class_of), 10)}) is one of the labels' ({some(class_map.names, 10)})"
        raise FileError(path, printable(cause), "Join the names with --class NAME=A,B")
    return class_of


def _match_files(path: Path, files: Iterable[str], photos: Sequence[Photo]) -> dict[str, int]:
    """The photo of each file: the one of that name, else whose name ends with the file, else with which it ends."""
    whole: dict[tuple[str, ...], list[int]] = {}
    endings: dict[tuple[str, ...], list[int]] = {}
    for index, photo in enumerate(photos):
        for start, ending in enumerate(_endings(photo.name)):
            (endings if start else whole).setdefault(ending, []).append(index)

    photo_of: dict[str, int] = {}
    claimed: dict[int, str] = {}
    for file in files:
        own = _endings(file)
        choices = (whole.get(own[0]), endings.get(own[0]), *map(whole.get, own[1:]))
        fitting = next(filter(None, choices), None)
        if fitting is None:
            known = some([photo.name for photo in photos])
            cause = f"{file!r} is none of the labelled set's images ({printable(known)})"
            raise FileError(path, cause, "Give predictions for those images alone, under the same file names")
        if len(fitting) > 1:
            cause = f"{file!r} fits several images ({printable(some([photos[index].name for index in fitting]))})"
            raise FileError(path, cause, "Put enough of its folders in `file` to tell them apart")
        other = claimed.setdefault(fitting[0], file)
        if other != file and own[0] not in _endings(other) and _endings(other)[0] not in own:
            cause = f"{other!r} and {file!r} both fit the image {photos[fitting[0]].name!r}"
            raise FileError(path, cause, "Keep only the predictions for the labelled set's images")
        photo_of[file] = fitting[0]
    return photo_of


def _endings(name: str) -> list[tuple[str, ...]]:
    """Longest first. A Windows path splits at either kind of slash."""
    parts = PureWindowsPath(name).parts or ("",)
    return [parts[start:] for start in range(len(parts))]
