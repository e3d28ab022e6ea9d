import numpy as np
import pytest

from fogline.data.demo import in_fog, write_demo
from fogline.data.demo_canvas import FOCAL
from fogline.data.demo_street import CLASSES, street
from fogline.data.reading import read_dataset
from fogline.errors import FoglineError


@pytest.fixture(scope="module")
def scenes():
    return [street(np.random.default_rng(seed)) for seed in range(40)]


def pictures(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*.jpg")}


def test_the_three_sets_read_back_and_share_no_scene(tmp_path):
    write_demo(tmp_path / "demo", 0, source=5, target=3, test=4)
    clear, fog, test = (read_dataset(tmp_path / "demo" / name) for name in ("clear", "fog", "fog-test"))
    assert [len(each.photos) for each in (clear, fog, test)] == [5, 3, 4]
    assert clear.classes == test.classes == list(CLASSES) and not clear.problems and not test.problems
    assert fog.labels == [None] * 3
    assert len({labels.boxes.tobytes() for labels in clear.labels + test.labels}) == 9
    with pytest.raises(FoglineError, match="already exists"):
        write_demo(tmp_path / "demo", 0, 1, 1, 1)


def test_a_scene_depends_on_the_seed_and_not_on_the_counts(tmp_path):
    for name, seed, count in (("few", 0, 1), ("more", 0, 2), ("other", 1, 1)):
        write_demo(tmp_path / name, seed, count, count, count)
    assert pictures(tmp_path / "few").items() < pictures(tmp_path / "more").items()
    assert not pictures(tmp_path / "few").items() & pictures(tmp_path / "other").items()


def test_objects_of_every_class_lie_in_the_picture_at_findable_sizes(scenes):
    rows = np.vstack([scene.labels.rows() for scene in scenes])
    assert rows[:, :4].min() >= 0 and (rows[:, 2:4] <= (320, 192)).all()
    sides = (rows[:, 2:4] - rows[:, :2]).max(axis=1)
    assert np.mean((sides >= 14) & (sides <= 90)) > 0.9
    assert np.bincount(rows[:, 4].astype(int)).min() >= 20


def test_boxes_and_depth_give_real_heights(scenes):
    heights = [[], [], []]
    for scene in scenes:
        for (x1, y1, x2, y2), index in zip(scene.labels.boxes, scene.labels.classes, strict=True):
            heights[index].append((y2 - y1) * scene.depth[int((y1 + y2) / 2), int((x1 + x2) / 2)] / FOCAL)
    assert [np.median(each) for each in heights] == pytest.approx([1.5, 3.1, 1.72], rel=0.08)


def test_the_fog_is_tinted_noisy_and_thicker_far_away(scenes):
    scene = scenes[0]
    foggy = in_fog(scene, np.random.default_rng(0)).astype(float)
    sky, near = foggy[scene.depth > 200], scene.depth < 6
    assert sky[:, 0].mean() > sky[:, 2].mean() + 8 and sky[:, 1].std() > 2
    assert foggy[near].mean() < sky.mean() - 20
