from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fogline.data.model import ANY_CLASS, Camera, Kind, LabelledSet, Labels, Photo
from fogline.data.reading import load_images, read_dataset
from fogline.depth.estimators import open_estimator
from fogline.depth.maps import FARTHEST, Disparity, Metres, RelativeDepth, fill_missing, load_depth, save_depth
from fogline.depth.scaling import Scaled
from fogline.depth.stored import depth_names
from fogline.errors import FoglineError

WIDTH, HEIGHT, FOCAL, HORIZON, CAMERA_HEIGHT = 320, 200, 280, 80, 2.0
GREY = np.full((HEIGHT, WIDTH, 3), 90, np.uint8)
CAMERA = Camera(FOCAL, WIDTH / 2, HORIZON, CAMERA_HEIGHT)


def photo(name="a.jpg", camera=None):
    return Photo(name, Path(name), WIDTH, HEIGHT, camera=camera)


def car(metres, sideways=0.0):
    scale = FOCAL / metres
    middle, foot = WIDTH / 2 + sideways * scale, HORIZON + CAMERA_HEIGHT * scale
    return [middle - 0.9 * scale, foot - 1.55 * scale, middle + 0.9 * scale, foot, 0, Kind.OBJECT]


def cars(name="Car"):
    distances = range(7, 47, 2)
    return LabelledSet([photo(f"{d}.jpg") for d in distances], [Labels.of([car(d)]) for d in distances], [name])


def of_photos(*names):
    return LabelledSet([photo(name) for name in names], [Labels.of()] * len(names), [])


@pytest.mark.parametrize("kind", [Metres, RelativeDepth, Disparity])
def test_a_saved_map_keeps_its_kind_and_values(tmp_path, kind):
    values = np.random.default_rng(0).uniform(2, 200, (9, 7)).astype(np.float32)
    save_depth(tmp_path / "d.png", kind(values))
    loaded = load_depth(tmp_path / "d.png")
    assert type(loaded) is kind
    assert loaded.values.dtype == np.float32
    assert loaded.values == pytest.approx(values, rel=2e-3)


def test_metres_are_saved_times_256_and_never_as_missing(tmp_path):
    save_depth(tmp_path / "d.png", Metres(np.float32([[1e-4, 10, np.inf]])))
    assert cv2.imread(tmp_path / "d.png", cv2.IMREAD_UNCHANGED).tolist() == [[1, 2560, 65535]]


@given(st.integers(1, 30), st.integers(1, 30), st.floats(0, 1), st.integers(0, 99))
def test_filling_keeps_what_was_measured_and_invents_no_depth(height, width, share, seed):
    rng = np.random.default_rng(seed)
    values = rng.uniform(1, 80, (height, width)).astype(np.float32)
    missing = rng.random(values.shape) < share
    missing[-1, -1] = False
    filled = fill_missing(np.where(missing, rng.choice(np.float32([0, np.nan, -1]), values.shape), values))
    assert np.array_equal(filled[~missing], values[~missing])
    assert np.isin(filled, values[~missing]).all()


def test_users_files_are_found_filled_and_resized(tmp_path):
    sparse = np.zeros((HEIGHT, WIDTH), np.uint16)
    sparse[150, 10], sparse[150, 310] = 5 * 256, 40 * 256
    for folder in "left", "right":
        (tmp_path / folder).mkdir()
    cv2.imwrite(tmp_path / "left/a.png", sparse)
    np.save(tmp_path / "right/a.npy", np.full((1, HEIGHT // 2, WIDTH // 2), 12.5))
    estimator = open_estimator(str(tmp_path), of_photos("left/img/a.jpg", "right/img/a.jpg"), metric=True)
    assert estimator(photo("left/img/a.jpg"), GREY[::4, ::4], None).values[0, [0, -1]].tolist() == [5, 40]
    assert np.array_equal(estimator(photo("right/img/a.jpg"), GREY, None).values, np.full((HEIGHT, WIDTH), 12.5))


def test_bad_depth_files_are_refused(tmp_path):
    cv2.imwrite(tmp_path / "colour.png", GREY)
    cv2.imwrite(tmp_path / "grey.png", GREY[..., 0])
    cv2.imwrite(tmp_path / "empty.png", np.zeros((4, 4), np.uint16))
    (tmp_path / "cut.png").write_bytes((tmp_path / "empty.png").read_bytes()[:45])
    np.save(tmp_path / "pickle.npy", np.array([{}]))
    np.save(tmp_path / "rgb.npy", GREY)
    cases = {"colour.png": "a colour picture", "grey.png": "8-bit", "empty.png": "missing", "cut.png": "cannot be read"}
    for name, message in (cases | {"pickle.npy": "cannot be read", "rgb.npy": "shape"}).items():
        with pytest.raises(FoglineError, match=f"{name}.*{message}"):
            load_depth(tmp_path / name)


def test_a_map_must_be_the_photos_own(tmp_path):
    np.save(tmp_path / "a.npy", np.ones((WIDTH, HEIGHT)))
    with pytest.raises(FoglineError, match=r"no depth map for b\.jpg"):
        open_estimator(str(tmp_path), of_photos("a.jpg", "b.jpg"))
    with pytest.raises(FoglineError, match="matches both"):
        open_estimator(str(tmp_path), of_photos("x/a.jpg", "y/a.jpg"))
    with pytest.raises(FoglineError, match="same shape"):
        open_estimator(str(tmp_path), None)(photo(), GREY, None)
    with pytest.raises(FoglineError, match="not a folder"):
        open_estimator("geometri", None)


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["x/a.jpg", "y/b.jpg"], ["a.png", "b.png"]),
        (["x/a.jpg", "y/a.jpg"], ["x/a.png", "y/a.png"]),
        (["a.jpg", "a.png", "a.jpg.png"], ["a.jpg.png", "a.png.png", "a.jpg.png.png"]),
    ],
)
def test_depth_names_never_collide_and_are_found_again(tmp_path, names, expected):
    photos = of_photos(*names)
    assert depth_names(photos.photos) == expected
    for index, name in enumerate(expected, 1):
        save_depth(tmp_path / name, Metres(np.full((10, 16), index, np.float32)))
    estimator = open_estimator(str(tmp_path), photos)
    assert [estimator(each, GREY, None).values[0, 0] for each in photos.photos] == list(range(1, len(names) + 1))


@pytest.mark.parametrize(
    ("labelled", "camera"), [(cars(), None), (cars("vehicle"), None), (cars("Cars"), None), (None, CAMERA)]
)
def test_the_ground_comes_from_calibration_or_from_objects(labelled, camera):
    depth = open_estimator("geometry", labelled)(photo(camera=camera), GREY, None).values
    rows = np.array([110, 140, 180])
    assert depth[rows, WIDTH // 2] == pytest.approx(FOCAL * CAMERA_HEIGHT / (rows + 0.5 - HORIZON), rel=0.03)


def test_wrong_boxes_do_not_tilt_the_plane():
    labelled = cars()
    labelled = replace(labelled, labels=[Labels.of([[10, 5, 90, 70, 0, Kind.OBJECT]])] * 2 + labelled.labels[2:])
    plane = open_estimator("geometry", labelled).set_plane
    assert (plane.horizon * HEIGHT, plane.camera_height) == pytest.approx((HORIZON, CAMERA_HEIGHT), rel=0.05)


@pytest.mark.parametrize("shrink", [1, 2])
def test_an_object_has_its_own_distance_and_no_edge(shrink):
    x1, y1, x2, y2, *_ = row = car(10, sideways=1)
    depth = open_estimator("geometry", cars())(photo(), GREY[::shrink, ::shrink], Labels.of([row])).values
    line = depth[int((y1 + y2) / 2 / shrink)]
    assert line[int((x1 + x2) / 2 / shrink)] == pytest.approx(10, rel=0.1)
    assert np.abs(np.diff(np.log(line))).max() < 0.04 * shrink


def test_open_sky_is_far():
    image = GREY.copy()
    image[:HORIZON] = (130, 170, 235)
    assert open_estimator("geometry", cars())(photo(), image, None).values[:5].min() > 200


@given(st.integers(1, 300), st.integers(1, 300), st.integers(0, 6), st.integers(0, 99))
def test_geometry_is_finite_for_any_size_and_boxes(width, height, count, seed):
    rng = np.random.default_rng(seed)
    corners = np.sort(rng.random((count, 2, 2)) * (width, height), axis=1).reshape(-1, 4)
    labels = Labels.of(np.column_stack([corners, rng.integers(ANY_CLASS, 2, count), rng.integers(0, 3, count)]))
    odd = Photo("odd.png", Path("odd.png"), width, height)
    known = cars()
    estimator = open_estimator("geometry", LabelledSet([odd, known.photos[0]], [labels, known.labels[0]], ["car", "x"]))
    depth = estimator(odd, rng.integers(0, 256, (height, width, 3), np.uint8), labels).values
    assert (depth.shape, depth.dtype) == ((height, width), np.float32)
    assert 0.99 <= depth.min() <= depth.max() <= FARTHEST + 0.01


def test_geometry_says_when_it_has_no_cue():
    with pytest.raises(FoglineError, match=r"no cue.*widget.*depth maps"):
        open_estimator("geometry", cars("widget"))
    with pytest.raises(FoglineError, match="no labels"):
        open_estimator("geometry", None)(photo(), GREY, None)


@pytest.mark.parametrize("unscaled", [lambda z: RelativeDepth(z / 37), lambda z: Disparity(90 / z + 2)])
def test_scaling_by_the_ground_recovers_metres(unscaled):
    rows = np.arange(HEIGHT, dtype=np.float32)[:, None] + np.zeros(WIDTH, np.float32)
    truth = FOCAL * CAMERA_HEIGHT / np.maximum(rows + 0.5 - HORIZON, 7)
    x1, y1, x2, y2 = map(int, car(8)[:4])
    truth[y1:y2, x1:x2] = 8
    scaled = Scaled(lambda *_: unscaled(truth), open_estimator("geometry", None))
    depth = scaled(photo(camera=CAMERA), GREY, Labels.of([car(8)]))
    assert isinstance(depth, Metres)
    assert np.abs(depth.values / truth - 1).max() < 0.02


def test_relative_depth_without_a_cue_never_claims_metres(tmp_path):
    save_depth(tmp_path / "a.png", Disparity(np.eye(10, 16, dtype=np.float32)))
    with pytest.raises(FoglineError, match="without a scale"):
        open_estimator(str(tmp_path), of_photos("a.jpg"), metric=True)


@pytest.mark.parametrize(("boxes", "limit"), [(True, 0.25), (False, 0.31)])
@pytest.mark.parametrize("calibrated", [True, False])
def test_abs_rel_against_kitti_lidar(real_data, calibrated, boxes, limit):
    kitti = read_dataset(real_data / "kitti-depth")
    photos = kitti.photos if calibrated else [replace(each, camera=None) for each in kitti.photos]
    estimator = open_estimator("geometry", LabelledSet(photos, kitti.labels, kitti.classes))
    errors = []
    for each, image, labels in zip(photos, load_images(photos), kitti.labels, strict=True):
        lidar = cv2.imread(kitti.root / f"training/depth/{each.path.stem}.png", cv2.IMREAD_UNCHANGED)
        depth = estimator(each, image, labels if boxes else None).values
        errors.append(np.abs(depth[lidar > 0] * 256 / lidar[lidar > 0] - 1).mean())
    print(f"calibration {calibrated}, boxes {boxes}: AbsRel {np.mean(errors):.3f}")
    assert np.mean(errors) <= limit
