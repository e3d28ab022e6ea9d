"""Depth without weights: a street with a ground plane, two roadsides and a sky, and each object at its own distance."""

import math

import cv2
import numpy as np

from ..data.model import LabelledSet, Labels, Photo
from ..errors import FoglineError
from ..images import Image, resize
from .ground import USUAL_CAMERA_HEIGHT, Column, GroundPlane, Standing
from .maps import FARTHEST, Metres, Values

GRID_PIXELS = 32_000  # the scene is smooth, so it is built small and enlarged
USUAL_FOCAL = 1.1  # of the root of the image's area: 62 degrees across at 16:9
ROADSIDE = 5.5  # metres from the camera to the houses and trees on either side, at least
PAVEMENT = 4.0  # metres from the outermost object to the roadside
OPEN_SKY = 0.25  # image heights above the horizon; lower down, what looks like sky is as often a pale wall
STREET_END = 50.0  # metres: a view that is not sky seldom runs farther
NEAREST = 1.0  # metres
FEATHER = 0.2  # of a box's size
GUIDE = 0.025  # the guided filter's radius, of the image's size


class Geometry:
    """Metric depth from calibration, where a photo has it, and from the labelled objects of known height."""

    def __init__(self, labelled: LabelledSet | None) -> None:
        self.classes = labelled.classes if labelled else ()
        pairs = list(zip(labelled.photos, labelled.labels, strict=True)) if labelled else []
        cues = np.concatenate([np.empty((0, 2)), *(Standing.of(*pair, self.classes).cues() for pair in pairs)])
        self.set_plane = GroundPlane.fit(cues) if len(cues) else None
        for photo, _ in pairs:
            self.plane(photo)  # a photo without a cue is refused before any long work

    def plane(self, photo: Photo) -> GroundPlane:
        """The ground as it is known without this photo's boxes."""
        camera = photo.camera
        if camera and (camera.height or not self.set_plane):
            return GroundPlane(camera.centre_y / photo.height, camera.height or USUAL_CAMERA_HEIGHT)
        if self.set_plane:
            return self.set_plane
        found = f"the classes are {', '.join(self.classes)}" if self.classes else "there are no labels"
        raise FoglineError(
            f"geometry depth has no cue for {photo.name}: it has no calibration, and no whole object of known height "
            f"(car, vehicle, truck, bus, person...) is labelled; {found}. Use such class names, or take depth from a "
            "folder of depth maps, monodepth2 or a hub model."
        )

    def __call__(self, photo: Photo, image: Image, labels: Labels | None) -> Metres:
        height, width = image.shape[:2]
        shrink = min(1.0, math.sqrt(GRID_PIXELS / (width * height)))
        small = _shrunk(image, math.ceil(width * shrink), math.ceil(height * shrink))
        rows, columns = grid(photo, small.shape)
        standing = Standing.of(photo, labels or Labels.of(), self.classes)
        plane = self.plane(photo).pitched(standing.cues())
        focal, ahead = lens(photo)

        # Scale, the image heights that a metre covers, is focal / depth: the nearest surface has the largest.
        object_scales = plane.scales_of(standing)
        placed = object_scales > 0  # the others hang in the air with no known height, like signs
        boxes, object_scales = standing.boxes[placed], object_scales[placed]
        sideways = (boxes[:, ::2].mean(axis=1) - ahead) / object_scales
        roadsides = np.hypot(_roadsides(columns - ahead, sideways), focal / STREET_END)
        scale = np.maximum(plane.scale_at(rows)[:, None], roadsides).astype(np.float32)
        scale *= 1 - _sky(small, plane.horizon - rows)
        for index in np.argsort(object_scales):
            _feather_in(scale, rows, columns, boxes[index], object_scales[index])
        scale = _follow_edges(scale, small)
        inverse = (scale / np.float32(focal)).clip(1 / FARTHEST, 1 / NEAREST)
        return Metres(np.reciprocal(cv2.resize(inverse, (width, height)), dtype=np.float32))


def lens(photo: Photo) -> tuple[float, float]:
    """The focal length and the column straight ahead, in image heights. Boxes tell neither: calibration or a guess."""
    if photo.camera:
        return photo.camera.focal / photo.height, photo.camera.centre_x / photo.height
    return USUAL_FOCAL * math.sqrt(photo.width / photo.height), photo.width / photo.height / 2


def grid(photo: Photo, shape: tuple[int, ...]) -> tuple[Column, Column]:
    """The centres of the rows and columns of a map of the photo, in image heights."""
    rows, columns = ((np.arange(count) + 0.5) / count for count in shape[:2])
    return rows, columns * photo.width / photo.height


def _shrunk(image: Image, width: int, height: int) -> Values:
    """RGB in [0, 1]. Area averaging is quick only by whole factors, hence the two steps."""
    doubled = np.asarray(cv2.resize(image, (2 * width, 2 * height)), np.uint8)
    return resize(doubled, width, height) * np.float32(1 / 255)


def _roadsides(offsets: Column, sideways: Column) -> Column:
    """The scale of two walls along the street, at each offset from straight ahead. They stand beyond the objects."""
    left, right = (max(ROADSIDE, (sign * sideways).max(initial=0) + PAVEMENT) for sign in (-1, 1))
    return np.maximum(-offsets / left, offsets / right)


def _sky(small: Values, elevations: Column) -> Values:
    """0 to 1: how much each pixel looks like sky, which is bright, white to blue, and open from above."""
    red, _, blue = cv2.split(small)
    looks = ((blue - 0.5) / 0.2).clip(0, 1) * ((blue - red + 0.08) / 0.06).clip(0, 1)
    # Blurred, so that a wire or a branch does not close the sky below it.
    open_above = np.minimum.accumulate((2 * cv2.blur(looks, (15, 9))).clip(0, 1), axis=0)
    return np.asarray(looks * open_above * (elevations / OPEN_SKY).clip(0, 1)[:, None], np.float32)


def _feather_in(scale: Values, rows: Column, columns: Column, box: Column, own: float) -> None:
    """Blend an object's scale in, fading widely around its box, so that no edge in the haze marks the box."""
    x1, y1, x2, y2 = box
    feather = FEATHER * math.sqrt((x2 - x1) * (y2 - y1)) + 0.01
    left, right = np.searchsorted(columns, (x1 - 3 * feather, x2 + 3 * feather))
    top, bottom = np.searchsorted(rows, (y1 - 3 * feather, y2 + 3 * feather))

    def fade(places: Column, low: float, high: float) -> Column:
        outside = np.maximum(np.abs(places - (low + high) / 2) - (high - low) / 4, 0)
        return np.exp(-0.5 * (outside / feather) ** 2)

    patch = scale[top:bottom, left:right]
    patch += np.outer(fade(rows[top:bottom], y1, y2), fade(columns[left:right], x1, x2)) * (own - patch)


def _follow_edges(scale: Values, small: Values) -> Values:
    """A guided filter, so that depth changes where the picture does."""
    side = 2 * round(GUIDE * math.sqrt(scale.size)) + 1

    def mean(values: np.ndarray) -> np.ndarray:
        return cv2.blur(values, (side, side))

    grey = cv2.cvtColor(small, cv2.COLOR_RGB2GRAY)
    grey_mean, scale_mean = mean(grey), mean(scale)
    slope = (mean(grey * scale) - grey_mean * scale_mean) / (mean(grey * grey) - grey_mean**2 + 0.01)
    return mean(slope) * grey + mean(scale_mean - slope * grey_mean)
