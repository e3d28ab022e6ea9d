"""Depth from a folder of files: the user's own, or those that `fogline depth` wrote."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from ..data.dataset import some
from ..data.model import Labels, Photo
from ..errors import FoglineError
from ..images import Image, find_files
from .maps import DepthMap, load_depth

SUFFIXES = (".png", ".npy")
SHAPE_SLACK = 0.05  # a map may be a resized one; with another shape it is cropped, turned or another photo's


def depth_names(photos: Sequence[Photo]) -> list[str]:
    """`<stem>.png` for each photo; with its folders, and then its suffix too, only where names would collide."""
    paths = [PurePosixPath(photo.name) for photo in photos]
    for names in [f"{path.stem}.png" for path in paths], [str(path.with_suffix(".png")) for path in paths]:
        if len({name.casefold() for name in names}) == len(names):
            return names
    return [f"{path}.png" for path in paths]


class StoredDepth:
    def __init__(self, folder: Path, photos: Sequence[Photo] = ()) -> None:
        """Each of `photos` is checked now to have a file of its own."""
        self.folder = folder
        self.by_stem: defaultdict[str, list[Path]] = defaultdict(list)
        for path in find_files(folder):
            if path.suffix.lower() in SUFFIXES:
                self.by_stem[path.stem].append(path.relative_to(folder))
        if not self.by_stem:
            raise FoglineError(
                f"{folder} holds no depth maps. Give 16-bit PNG files of metres x 256, or .npy of metres."
            )
        if lacking := [photo.name for photo in photos if not self._candidates(photo)]:
            raise self._lacks(lacking)
        files = {photo.name: self.file_of(photo) for photo in photos}
        self.sample = next(iter(files.values()), folder / next(iter(self.by_stem.values()))[0])
        for path, count in Counter(files.values()).most_common(1):
            if count > 1:
                names = " and ".join([name for name in files if files[name] == path][:2])
                raise FoglineError(f"{path} matches both {names}. Give each its own map, in folders like the images'.")

    def file_of(self, photo: Photo) -> Path:
        """Of the files with the photo's stem, the one whose folders are most like the photo's."""
        folders = PurePosixPath(photo.name).parent.parts

        def likeness(path: Path) -> tuple[bool, int]:
            return path.parent.parts == folders, len(set(path.parent.parts) & set(folders))

        ranked = sorted(self._candidates(photo), key=likeness, reverse=True)
        if not ranked:
            raise self._lacks([photo.name])
        if len(ranked) > 1 and likeness(ranked[0]) == likeness(ranked[1]):
            raise FoglineError(f"{photo.name} matches both {ranked[0]} and {ranked[1]} in {self.folder}. Keep one.")
        return self.folder / ranked[0]

    def __call__(self, photo: Photo, image: Image, labels: Labels | None) -> DepthMap:
        path = self.file_of(photo)
        depth = load_depth(path)
        height, width = depth.values.shape
        expected = height * photo.width / photo.height
        if abs(width - expected) > SHAPE_SLACK * expected + 1:
            raise FoglineError(
                f"{path} is {width}x{height}, but {photo.name} is {photo.width}x{photo.height} when upright. "
                "Give a depth map of the whole image, at any size but of the same shape."
            )
        return depth.resized(image.shape[1], image.shape[0])

    def _candidates(self, photo: Photo) -> list[Path]:
        name = PurePosixPath(photo.name)
        return self.by_stem.get(name.name) or self.by_stem.get(name.stem, [])

    def _lacks(self, names: Sequence[str]) -> FoglineError:
        stem = PurePosixPath(names[0]).stem
        return FoglineError(
            f"{self.folder} has no depth map for {some(names)}. "
            f"Name each map after its image, as {stem}.png (16-bit, metres x 256) or {stem}.npy (metres)."
        )
