"""A workspace's copy of a set: images at working size with a manifest, and the labels in a file apart."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, replace
from pathlib import Path

from ..files import recall, store
from ..images import Image, WorkingSize, resize, write_image
from ..parallel import thread_map
from ..progress import track
from .leaks import fingerprint
from .model import Camera, LabelledSet, Labels, Photo

MANIFEST = "manifest.json"


def store_photos(
    folder: Path,
    photos: Sequence[Photo],
    loaders: Iterable[Callable[[], Image]],
    size: WorkingSize | None = None,
    lossless: bool = False,
) -> None:
    """Each of `loaders` gives one photo's pixels. Copies are numbered, so that no name of the user's becomes a path.

    Images that are scored must be `lossless`, for evaluation to see what `predict` sees.
    """

    def copy(job: tuple[int, tuple[Photo, Callable[[], Image]]]) -> dict[str, object]:
        number, (photo, load) = job
        file = f"{number:06}.{'png' if lossless else 'jpg'}"
        image = resize(load(), *size.of(photo.width, photo.height)) if size else load()
        write_image(folder / file, image)
        return asdict(replace(photo, row=None)) | {"path": file, "fingerprint": fingerprint(image).hex()}

    copies = thread_map(copy, enumerate(zip(photos, loaders, strict=True)))
    store(folder / MANIFEST, {"photos": list(track(copies, len(photos), folder.name))})


def load_photos(folder: Path) -> list[Photo]:
    photos = []
    for entry in recall(folder / MANIFEST)["photos"]:
        del entry["fingerprint"]
        camera = entry["camera"] and Camera(**entry["camera"])
        photos.append(Photo(**entry | {"path": folder / entry["path"], "camera": camera}))
    return photos


def load_fingerprints(folder: Path) -> list[bytes]:
    return [bytes.fromhex(entry["fingerprint"]) for entry in recall(folder / MANIFEST)["photos"]]


def store_labels(path: Path, data: LabelledSet) -> None:
    rows = {photo.name: labels.rows().tolist() for photo, labels in zip(data.photos, data.labels, strict=True)}
    store(path, {"classes": list(data.classes), "labels": rows})


def load_labels(path: Path, photos: Sequence[Photo]) -> LabelledSet:
    record = recall(path)
    return LabelledSet(photos, [Labels.of(record["labels"][photo.name]) for photo in photos], record["classes"])
