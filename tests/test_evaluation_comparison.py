import json
from pathlib import Path

import numpy as np
import pytest

from fogline.data.model import Detections, LabelledSet, Labels, Photo
from fogline.evaluation.comparison import TestSet, compare
from fogline.images import WorkingSize

IMAGES = 30


def labelled(role, side=20, width=200, visibility=None, objects=4):
    tags = [{"level": "0.02" if i % 2 else "0.005"} if role == "test" else {} for i in range(IMAGES)]
    photos = [Photo(f"{i}.jpg", Path(f"{i}.jpg"), width, width, tags=tags[i]) for i in range(IMAGES)]
    labels = Labels.of([[n * side, 0, (n + 1) * side, side, 0, 0] for n in range(objects)])
    return TestSet(LabelledSet(photos, [labels] * IMAGES, ["car", "bus"]), role, visibility)


def finds(*counts):
    """Detections of the first few objects of each image, the counts taken in turn."""
    labels = labelled("val").data.labels[0]
    every = Detections(labels.boxes, np.full(4, 0.9), labels.classes)
    return [every[np.arange(counts[i % len(counts)])] for i in range(IMAGES)]


def run(sets, found, default="synt", candidates=("baseline", "strong", "synt")):
    options = {"protocol": "voc", "threshold": 0.25, "seed": 0, "working": WorkingSize(200, 200), "draws": 100}
    result = compare(sets, found, default=default, candidates=candidates, **options)
    assert json.loads(json.dumps(result, allow_nan=False)) == result
    return result


@pytest.fixture(scope="module")
def full():
    sets = {"source": labelled("source"), "val": labelled("val"), "fog": labelled("test")}
    sets |= {f"{metres} m": labelled("visibility", visibility=metres) for metres in (200, 50)}
    counts = {"baseline": (4, 1, 1, 3, 1), "strong": (4, 3, 2, 3, 2), "synt": (3, 2, 3, 4, 3), "oracle": (4,) * 5}
    found = {method: {name: [finds(n)] for name, n in zip(sets, own, strict=True)} for method, own in counts.items()}
    found["synt"]["fog"] = [finds(4, 2), finds(4)]
    return run(sets, found | {"present": {"fog": [finds(0, 3)]}})


def test_metrics_are_means_over_seeds_without_the_visibility_sets(full):
    assert list(full["metrics"]["synt"]) == ["source", "val", "fog"]
    assert list(full["metrics"]["present"]) == ["fog"]
    assert full["metrics"]["synt"]["fog"]["ap50"] == {"car": pytest.approx(0.875), "bus": None}
    assert full["seeds"]["synt"]["fog"]["deviation"] == pytest.approx(0.25 / 2**0.5)
    assert [(row["visibility"], row["map50"]) for row in full["by_visibility"]["baseline"]] == [(50, 0.25), (200, 0.75)]


def test_each_method_is_judged_against_both_references(full):
    against = full["differences"]["fog"]
    assert {method: list(each) for method, each in against.items() if method != "oracle"} == {
        "strong": ["baseline"],
        "synt": ["baseline", "strong"],
        "present": ["baseline", "strong"],
    }
    judged = against["synt"]["baseline"]["map50"]
    assert judged["low"] < judged["difference"] == pytest.approx(0.625) and judged["verdict"] == "helped"
    assert against["synt"]["strong"]["ap50"]["bus"]["verdict"] == "not measured"
    assert (full["clear_cost"]["synt"]["difference"], full["clear_cost"]["synt"]["verdict"]) == (-0.25, "hurt")


def test_the_model_is_chosen_on_val_among_the_candidates(full):
    """`synt` is best on the test set, and `oracle` on all."""
    assert (full["recommended"]["method"], full["recommended"]["measured"]) == ("strong", True)
    assert [(each["set"], each["verdict"]) for each in full["answer"]["findings"]] == [("fog", "helped")]


def test_levels_and_the_images_that_changed_most(full):
    levels = {level: each["map50"] for level, each in full["by_level"]["present"]["fog"].items()}
    assert levels == pytest.approx({"0.005": 0, "0.02": 0.75, "pooled": 0.375})
    changes = full["changes"]["fog"]["present"]
    assert changes["gained"][0] == {"image": 1, "name": "1.jpg", "change": 2}
    assert changes["lost"][0] == {"image": 0, "name": "0.jpg", "change": -1}


def both(*names):
    return {"baseline": {name: [finds(4)] for name in names}, "synt": {name: [finds(1)] for name in names}}


def test_test_sets_choose_nothing():
    result = run({"fog": labelled("test")}, both("fog"))
    assert (result["recommended"]["method"], result["recommended"]["measured"]) == ("synt", False)
    assert "not measured" in result["recommended"]["reason"]
    assert result["answer"]["findings"][0]["verdict"] == "hurt"


def test_without_labelled_target_objects_nothing_is_measured():
    result = run({"source": labelled("source"), "val": labelled("val", objects=0)}, both("source", "val"))
    assert not result["answer"]["findings"] and "not measured" in result["answer"]["note"]
    assert not result["recommended"]["measured"]


def test_a_verdict_on_the_sets_that_chose_the_model_says_so():
    assert "also chose" in run({"val": labelled("val")}, both("val"), candidates=["synt"])["answer"]["note"]


def test_sizes_are_compared_at_working_size():
    sets = {"source": labelled("source"), "same": labelled("test", 80, 800), "tiny": labelled("test", 20, 800)}
    (warning,) = run(sets, both(*sets))["warnings"]
    assert "5 px across in tiny and 20 px in source" in warning
