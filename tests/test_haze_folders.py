import json
from dataclasses import replace

import numpy as np
import pytest

from fogline.data.reading import read_dataset
from fogline.depth.folder import write_depth_folder
from fogline.depth.maps import Disparity, Metres, load_depth, save_depth
from fogline.errors import FoglineError
from fogline.haze.folder import write_hazy_copy
from fogline.haze.sheet import GAP, PANEL, colour_depth, write_contact_sheet
from fogline.images import read_image, write_image

BLACK = np.zeros((40, 60, 3), np.uint8)


def contents(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def kitti(tmp_path):
    root = tmp_path / "kitti"
    (root / "label_2").mkdir(parents=True)
    for number in range(3):
        write_image(root / f"image_2/{number}.png", BLACK)
        (root / f"label_2/{number}.txt").write_text(f"Car 0 0 0 20 18 32 {24 + 4 * number} 0 0 0 0 0 0 0\n")
    return root


@pytest.fixture
def bare(tmp_path):
    for name, metres in ("x/a.png", 10), ("y/a.png", 100):
        write_image(tmp_path / "bare" / name, BLACK)
        save_depth(tmp_path / "maps" / name, Metres(np.full((40, 60), metres, np.float32)))
    return tmp_path / "bare"


def test_a_hazy_copy_reads_as_the_same_data_set(kitti, tmp_path):
    before = contents(kitti)
    for name, seed in ("one", 1), ("again", 1), ("other", 2):
        write_hazy_copy(kitti, tmp_path / name, seed=seed)
    hazy = contents(tmp_path / "one")
    assert contents(kitti) == before
    assert hazy.keys() == before.keys()
    assert all((hazy[name] == before[name]) == name.endswith(".txt") for name in before)
    assert hazy == contents(tmp_path / "again") != contents(tmp_path / "other")
    assert read_dataset(tmp_path / "one").format == "kitti"


def test_absolute_paths_in_labels_lead_to_the_copy(tmp_path):
    write_image(tmp_path / "set/a.png", BLACK)
    images = [{"id": 1, "file_name": str(tmp_path / "set/a.png")}]
    coco = {"images": images, "annotations": [], "categories": [{"id": 1, "name": "car"}]}
    (tmp_path / "set/annotations.json").write_text(json.dumps(coco))
    write_hazy_copy(tmp_path / "set", tmp_path / "out", control="ramp")
    copied = json.loads((tmp_path / "out/annotations.json").read_text())
    assert copied["images"][0]["file_name"] == str(tmp_path / "out/a.png")


def test_labels_that_cannot_be_copied_become_coco(kitti, tmp_path, monkeypatch):
    dataset = replace(read_dataset(kitti), label_files=[tmp_path / "elsewhere.txt"])
    monkeypatch.setattr("fogline.haze.folder.read_source", lambda _: dataset)
    write_hazy_copy(kitti, tmp_path / "out")
    copy = read_dataset(tmp_path / "out")
    assert copy.format == "coco"
    assert [each.rows().tolist() for each in copy.labels] == [each.rows().tolist() for each in dataset.labels]


def test_visibility_alone_is_plain_koschmieder(bare, tmp_path):
    write_hazy_copy(bare, tmp_path / "out", visibility=149.8, airlight=255, depth=str(tmp_path / "maps"))
    assert [np.unique(read_image(tmp_path / f"out/{folder}/a.png")).tolist() for folder in "xy"] == [[46], [220]]


def test_written_depth_gives_the_haze_of_its_estimator(kitti, tmp_path):
    write_depth_folder(kitti, tmp_path / "depth", None)
    assert sorted(contents(tmp_path / "depth")) == ["0.png", "1.png", "2.png"]
    write_hazy_copy(kitti, tmp_path / "direct", visibility=80)
    write_hazy_copy(kitti, tmp_path / "stored", visibility=80, depth=str(tmp_path / "depth"))
    direct, stored = (read_image(tmp_path / name / "image_2/1.png").astype(int) for name in ("direct", "stored"))
    assert np.abs(direct - stored).max() <= 1 < np.ptp(direct)


def test_depth_is_scaled_where_it_can_be_and_else_says_so(kitti, tmp_path, capsys):
    for number in range(3):
        save_depth(tmp_path / f"maps/{number}.png", Disparity(np.arange(2400, dtype=np.float32).reshape(40, 60)))
        write_image(tmp_path / f"photos/{number}.png", BLACK)
    write_depth_folder(kitti, tmp_path / "scaled", str(tmp_path / "maps"))
    assert isinstance(load_depth(tmp_path / "scaled/0.png"), Metres)
    write_depth_folder(tmp_path / "photos", tmp_path / "unscaled", str(tmp_path / "maps"))
    assert isinstance(load_depth(tmp_path / "unscaled/0.png"), Disparity)
    assert "not metres" in capsys.readouterr().err


def test_a_failure_leaves_no_output(bare, tmp_path):
    write_image(tmp_path / "maps/y/a.png", BLACK)
    with pytest.raises(FoglineError, match="colour picture"):
        write_hazy_copy(bare, tmp_path / "out", depth=str(tmp_path / "maps"))
    with pytest.raises(FoglineError, match="inside the input"):
        write_hazy_copy(bare, bare / "out", control="ramp")
    with pytest.raises(FoglineError, match="no cue"):
        write_depth_folder(bare, tmp_path / "out", "geometry")
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bare", "maps"]


def test_the_contact_sheet_thickens_with_beta(kitti, tmp_path):
    write_contact_sheet(kitti, tmp_path / "sheet.png", None, 2, 0)
    panels = np.hsplit(read_image(tmp_path / "sheet.png")[40:200], 7)
    clear, _, thin, middle, thick, *_ = (panel[:, :PANEL].mean() for panel in panels)
    assert panels[0].shape[1] == PANEL + GAP
    assert 0 == clear < thin < middle < thick


def test_near_is_bright_in_a_depth_picture():
    near, far = colour_depth(Metres(np.float32([[2, 200]])))[0]
    assert near.min() > 150 > 10 > far.max()
