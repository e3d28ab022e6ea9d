"""The Waymo Open Dataset, version 2: Parquet files, one a segment and component. Only the front camera is read."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache, partial
from pathlib import Path
from typing import Any

from ...images import FileError, decode_image
from ..classes import fold
from ..model import Camera, Kind
from .listing import Entry, Listing, Row, Sheet, from_centre
from .parsing import numbers, shown
from .tree import Tree, folder_split

FRONT = 1
CLASSES = {1: "vehicle", 2: "pedestrian", 4: "cyclist"}
TIME, CAMERA = "key.frame_timestamp_micros", "key.camera_name"
IMAGE = "[CameraImageComponent].image"
BOX = [f"[CameraBoxComponent].{name}" for name in ("type", "box.center.x", "box.center.y", "box.size.x", "box.size.y")]
STATS = {"weather": "[StatsComponent].weather", "timeofday": "[StatsComponent].time_of_day"}
CALIBRATION = [
    f"[CameraCalibrationComponent].{name}"
    for name in ("intrinsic.f_u", "intrinsic.c_u", "intrinsic.c_v", "extrinsic.transform")
]
_IMAGES_A_BATCH = 16


def read(tree: Tree) -> Listing | None:
    files = [file for file in tree.ending(".parquet") if file.parent.name == "camera_image"]
    if not files:
        return None
    listing = Listing("waymo", classes=list(CLASSES.values()))
    for file in files:
        with listing.reading(file):
            listing.entries += _segment(tree, listing, file)
    listing.files = [file for file in listing.files if file.parent.name != "camera_image"]
    return listing


def image_bytes(file: Path, rows: Sequence[int]) -> Iterator[bytes]:
    """The encoded images in these rows, in this order. One is held only from when it is passed until its turn."""
    owed = Counter(rows)
    held: dict[int, bytes] = {}
    with _parquet(file, [IMAGE]) as table:
        batches = table.iter_batches(_IMAGES_A_BATCH, columns=[IMAGE], use_threads=False)
        cells = enumerate(cell for batch in batches for cell in batch.column(0))
        for row in rows:
            while row not in held:
                position, cell = next(cells, (None, None))
                if position is None or cell is None:
                    raise FileError(file, f"it has no row {row}", "Read the data set again.")
                if owed[position]:
                    held[position] = bytes(cell.as_py() or b"")
            owed[row] -= 1
            yield held[row] if owed[row] else held.pop(row)


def _segment(tree: Tree, listing: Listing, file: Path) -> list[Entry]:
    frames = {time: row for row, (time, camera) in enumerate(_rows(file, [TIME, CAMERA])) if camera == FRONT}
    if not frames:
        return []
    if not all(isinstance(time, int) for time in frames):
        raise FileError(file, f"its {TIME} are not all whole numbers", "Download it again.")
    (first,) = image_bytes(file, [min(frames.values())])
    height, width = decode_image(first, file).shape[:2]
    boxes, stats, calibration = (
        file.parent.with_name(component) / file.name for component in ("camera_box", "stats", "camera_calibration")
    )
    tags: dict[int, dict[str, str]] = {}
    camera = None
    if stats.is_file():
        with listing.reading(stats):
            for time, *values in _rows(stats, [TIME, *STATS.values()]):
                tags[time] = {tag: fold(str(value)) for tag, value in zip(STATS, values, strict=True) if value}
    if calibration.is_file():
        with listing.reading(calibration, fatal=False):
            camera = _camera(calibration)
    split = folder_split((file.parents[1].name.lower(),)) or tree.split(file)
    labelled = boxes.is_file() and split != "test"
    sheets = cache(partial(_sheets, boxes))
    return [
        Entry(
            file,
            partial(_frame_sheet, sheets, boxes, time) if labelled else None,
            split,
            group=file.stem,
            tags=tags.get(time, {}),
            camera=camera,
            withheld=split == "test" or not boxes.parent.is_dir(),
            size=(width, height),
            alias=file.with_suffix("") / f"{time}.jpg",
            row=row,
        )
        for time, row in frames.items()
    ]


def _frame_sheet(sheets: Callable[[], dict[int, Sheet]], file: Path, time: int) -> Sheet:
    """A frame without a row has no objects."""
    return sheets().get(time) or Sheet(file)


def _sheets(file: Path) -> dict[int, Sheet]:
    sheets: dict[int, Sheet] = defaultdict(lambda: Sheet(file))
    for time, camera, kind, *written in _rows(file, [TIME, CAMERA, *BOX]):
        if camera != FRONT or kind not in CLASSES:
            continue
        if box := numbers(written):
            sheets[time].rows.append(Row(CLASSES[kind], from_centre(*box), Kind.OBJECT, f"frame {time}"))
        else:
            sheets[time].reject(f"frame {time}", f"a box is {shown(written)}", "Download the file again.")
    return sheets


def _camera(file: Path) -> Camera | None:
    for camera, *inner, transform in _rows(file, [CAMERA, *CALIBRATION]):
        values, matrix = numbers(inner), numbers(transform, 16)
        if camera == FRONT and values and matrix and values[0] > 0:
            # The vehicle's frame has its origin on the road, so the camera's z is its height.
            return Camera(values[0], values[1], values[2], matrix[11] if matrix[11] > 0 else None)
    return None


def _rows(file: Path, columns: list[str]) -> list[tuple[Any, ...]]:
    with _parquet(file, columns) as parquet:
        table = parquet.read(columns, use_threads=False)
        return list(zip(*(table.column(name).to_pylist() for name in columns), strict=True))


@contextmanager
def _parquet(file: Path, columns: Sequence[str]) -> Iterator[Any]:
    import pyarrow
    import pyarrow.parquet

    try:
        # With a buffer, pages are streamed; without, a whole column of images is loaded first.
        with pyarrow.parquet.ParquetFile(file, buffer_size=1 << 20, pre_buffer=False) as parquet:
            if lacking := [name for name in columns if name not in parquet.schema_arrow.names]:
                raise FileError(file, f"it has no column {lacking[0]}", "Use version 2 of the Waymo Open Dataset.")
            yield parquet
    except (pyarrow.ArrowException, OSError, UnicodeDecodeError) as error:
        raise FileError(file, f"the Parquet file is cut off or damaged ({error})", "Download it again.") from error
