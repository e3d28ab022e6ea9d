"""Writing labels as COCO JSON, which viewers and other training code read."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from ..files import write_json
from .model import ANY_CLASS, Kind, Labels, Photo
from .readers.coco import EVERY_CLASS, SINGLE_OBJECT


def write_coco(
    path: Path, photos: Sequence[Photo], labels: Sequence[Labels | None], classes: Sequence[str], description: str = ""
) -> None:
    """`file_name` is the photo's name, and ids count from 1. Ignored boxes are crowds.

    A photo whose labels are None is not listed, as that would make it background.
    """
    images: list[dict[str, Any]] = []
    annotations: list[dict[str, Any]] = []
    for photo, boxes in zip(photos, labels, strict=True):
        if boxes is None:
            continue
        images.append({"id": len(images) + 1, "file_name": photo.name, "width": photo.width, "height": photo.height})
        for x1, y1, x2, y2, index, kind in boxes.rows().tolist():
            record = {
                "image_id": len(images),
                "bbox": [x1, y1, x2 - x1, y2 - y1],
                "area": (x2 - x1) * (y2 - y1),
                "iscrowd": int(kind != Kind.OBJECT),
            }
            if kind == Kind.IGNORED:
                record[SINGLE_OBJECT] = True
            if index == ANY_CLASS:  # a COCO crowd covers only its own category
                record[EVERY_CLASS] = True
            for category in range(len(classes)) if index == ANY_CLASS else [int(index)]:
                annotations.append({"id": len(annotations) + 1, "category_id": category + 1, **record})
    categories = [{"id": index, "name": name} for index, name in enumerate(classes, 1)]
    info = {"description": description}
    write_json(path, {"info": info, "images": images, "annotations": annotations, "categories": categories})
