"""Reading, resizing and writing images. In memory they are always upright uint8 RGB."""

import io
import os
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
from numpy.typing import NDArray

from .errors import FoglineError
from .files import atomic

if TYPE_CHECKING:
    import PIL.Image

Image = NDArray[np.uint8]  # (height, width, 3), RGB

SUFFIXES = frozenset({".jpg", ".jpeg", ".jfif", ".png", ".webp", ".tif", ".tiff", ".bmp", ".ppm", ".pgm"})
MAX_PIXELS = 80_000_000
MAX_BYTES = 1 << 30

_DECODERS = ("JPEG", "PNG", "WEBP", "TIFF", "BMP", "PPM")  # Pillow has others, and one starts Ghostscript
_LAST_BYTES = {"JPEG": b"\xff\xd9", "MPO": b"\xff\xd9", "PNG": b"IEND\xaeB`\x82"}
_JUNK = frozenset({"thumbs.db", "desktop.ini", "__macosx", "__pycache__", "@eadir", "$recycle.bin", "lost+found"})
_MOST_ROUTES = 16  # to one folder
_EXIF_ORIENTATION = 0x0112
# By EXIF orientation: whether rows and columns swap, and then the axes to reverse.
_TURNS: dict[int, tuple[bool, tuple[int, ...]]] = {
    2: (False, (1,)),
    3: (False, (0, 1)),
    4: (False, (0,)),
    5: (True, ()),
    6: (True, (1,)),
    7: (True, (0, 1)),
    8: (True, (0,)),
}
_JPEG_OPTIONS = (cv2.IMWRITE_JPEG_QUALITY, 95)
# PNG is absent on purpose: OpenCV's default is its quickest setting, and naming a level turns that off.
_WRITE_OPTIONS = {".jpg": _JPEG_OPTIONS, ".jpeg": _JPEG_OPTIONS}


class FileError(FoglineError):
    """A file that cannot be used. The parts stay apart, so that a reader can list it among a data set's problems."""

    def __init__(self, file: Path, cause: str, remedy: str, line: int | None = None) -> None:
        super().__init__(file, cause, remedy, line)
        self.file, self.cause, self.remedy, self.line = file, cause, remedy, line

    def __str__(self) -> str:
        return f"{self.file}{f', line {self.line}' if self.line else ''}: {self.cause}. {self.remedy}"


@dataclass(frozen=True)
class WorkingSize:
    """Images are scaled, keeping their shape, until one side meets its limit in pixels."""

    short_side: int
    long_side: int

    def of(self, width: int, height: int) -> tuple[int, int]:
        scale = min(self.short_side / min(width, height), self.long_side / max(width, height))
        return max(1, round(width * scale)), max(1, round(height * scale))


def read_image(path: Path) -> Image:
    """Any supported image, turned as its EXIF says. Alpha is dropped and 16 bits become 8."""
    with _opened(path, path) as picture:
        return _upright_rgb(picture)


def decode_image(data: bytes, origin: Path = Path("image data")) -> Image:
    """As `read_image`, from a file's bytes. Errors name `origin`."""
    with _opened(io.BytesIO(data), origin) as picture:
        return _upright_rgb(picture)


def read_values(path: Path) -> NDArray[Any]:
    """The numbers that a mask stores, unconverted: (height, width), or (height, width, channels)."""
    with _opened(path, path) as picture:
        return np.asarray(picture)


def image_size(path: Path, check_end: bool = False) -> tuple[int, int]:
    """Upright width and height, from the header. `check_end` also catches a cut-off JPEG or PNG, at little cost."""
    with _opened(path, path) as picture:
        swapped, _ = _turn(picture)
        if check_end and not _ends_with(path, _LAST_BYTES.get(picture.format or "", b"")):
            picture.load()  # some cameras append data to a whole image, so only decoding can tell
        return (picture.height, picture.width) if swapped else picture.size


def resize(image: Image, width: int, height: int) -> Image:
    if image.shape[:2] == (height, width):
        return image
    shrinks = width < image.shape[1]
    resized = cv2.resize(image, (width, height), interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR)
    return np.asarray(resized, image.dtype)


def write_image(path: Path, image: Image) -> None:
    """The suffix picks the format. Missing folders are made."""
    suffix = {".jfif": ".jpg"}.get(path.suffix.lower(), path.suffix.lower())
    if suffix not in SUFFIXES:
        raise FileError(path, "its suffix names no image format", "End the name in .jpg or .png.")
    pixels = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY if suffix == ".pgm" else cv2.COLOR_RGB2BGR)
    encoded, data = cv2.imencode(suffix, pixels, _WRITE_OPTIONS.get(suffix, ()))
    if not encoded:
        raise FileError(path, f"{suffix} cannot hold {image.shape[1]}x{image.shape[0]} pixels", "Use .png.")
    try:
        with atomic(path) as partial:
            partial.write_bytes(data.tobytes())
    except OSError as error:
        raise FileError(path, f"cannot be written ({error.strerror})", "Check the folder and the disk.") from error


def is_image(path: Path) -> bool:
    return path.suffix.lower() in SUFFIXES


def find_images(folder: Path) -> list[Path]:
    """Every image below `folder`, sorted."""
    return [path for path in find_files(folder) if is_image(path)]


def find_files(folder: Path) -> list[Path]:
    """Every file below `folder`, sorted, but for hidden ones and what file browsers leave. Links are followed."""
    found: list[str] = []
    pending: list[tuple[str, frozenset[str]]] = [(str(folder), frozenset())]
    visits: Counter[str] = Counter()
    while pending:
        current, above = pending.pop()
        real = os.path.realpath(current)
        visits[real] += 1
        if real in above or visits[real] > _MOST_ROUTES:  # a link back to a folder that holds it, or a web of links
            continue
        try:
            with os.scandir(current) as entries:
                for entry in sorted(entries, key=lambda entry: entry.name):
                    if entry.name.startswith(".") or entry.name.lower() in _JUNK:
                        continue
                    if entry.is_dir():
                        pending.append((entry.path, above | {real}))
                    elif entry.is_file() or entry.is_symlink():  # a dead link is reported by whoever opens it
                        found.append(entry.path)
        except OSError as error:
            remedy = "Check its name and permissions."
            raise FileError(Path(current), f"cannot be listed ({error.strerror})", remedy) from error
    return [Path(name) for name in sorted(found)]


@contextmanager
def _opened(source: Path | io.BytesIO, origin: Path) -> Iterator["PIL.Image.Image"]:
    """An image with only its header read. Whatever goes wrong with it, inside the block too, is a FileError."""
    import PIL.Image

    too_large = FileError(origin, f"it is over the limit of {MAX_PIXELS:,} pixels or 1 GiB", "Scale it down.")
    try:
        if isinstance(source, Path) and not source.is_file():
            raise FileError(origin, "there is no such file", "Check the name, and the link if it is one.")
        if isinstance(source, Path) and source.stat().st_size > MAX_BYTES:
            raise too_large
        with PIL.Image.open(source, formats=_DECODERS) as picture:
            if picture.width * picture.height > MAX_PIXELS:
                raise too_large
            if picture.mode == "F":
                raise FileError(origin, "its pixels are floats, as in a depth map", "Save photos with 8 or 16 bits.")
            yield picture
    except FoglineError:
        raise
    except (PIL.Image.DecompressionBombError, PIL.Image.DecompressionBombWarning):
        raise too_large from None
    except PIL.UnidentifiedImageError:
        cause = "it is not a JPEG, PNG, WebP, TIFF, BMP or PPM image, or its start is damaged"
        raise FileError(origin, cause, "Copy it again, or remove it.") from None
    except PermissionError:
        raise FileError(origin, "reading it is not permitted", "Check its permissions.") from None
    except Exception as error:  # Pillow's decoders raise a dozen types for damaged data
        raise FileError(origin, f"the image is cut off or damaged ({error})", "Copy it again, or remove it.") from error


def _ends_with(path: Path, ending: bytes) -> bool:
    with path.open("rb") as file:
        file.seek(-len(ending), os.SEEK_END)
        return file.read() == ending


def _turn(picture: "PIL.Image.Image") -> tuple[bool, tuple[int, ...]]:
    """Only EXIF in the header counts, so that size and pixels agree. Pillow turns a TIFF by itself."""
    import PIL.Image

    exif = PIL.Image.Exif()
    try:
        exif.load(picture.info.get("exif", b""))
        return _TURNS.get(exif.get(_EXIF_ORIENTATION, 1), (False, ()))
    except Exception:  # viewers and labelling tools show such an image unturned
        return False, ()


def _upright_rgb(picture: "PIL.Image.Image") -> Image:
    swapped, reversed_axes = _turn(picture)
    if picture.mode.startswith("I"):  # 16-bit grey, which `convert` would clip
        grey = (np.asarray(picture).clip(0, 65535) >> 8).astype(np.uint8)
        pixels = np.repeat(grey[..., None], 3, axis=2)
    else:
        picture.info.pop("transparency", None)
        pixels = np.asarray(picture if picture.mode == "RGB" else picture.convert("RGB"))
    return np.array(np.flip(pixels.swapaxes(0, 1) if swapped else pixels, reversed_axes), np.uint8, order="C")
