import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pycocotools.coco import COCO
from pycocotools.cocoeval import COCOeval

from fogline.data.model import ANY_CLASS, Detections, Kind, Labels
from fogline.evaluation import matching
from fogline.evaluation.matching import match
from fogline.evaluation.metrics import average_precision, map50_by_size, precision_curves, score

NAMES = ["a", "b", "c"]


def detections(*rows):
    table = np.array(rows, float).reshape(-1, 6)
    return Detections(table[:, :4], table[:, 4], table[:, 5].astype(np.int64))


def random_case(seed, images, guesses, tied=True):
    """Boxes on a coarse grid, so that overlaps tie and land exactly on thresholds."""
    rng = np.random.default_rng(seed)

    def boxes(count):
        corner = rng.integers(0, 4, (count, 2)) * 16.0
        return np.hstack([corner, corner + rng.integers(1, 9, (count, 2)) * 16])

    truth, found = [], []
    for _ in range(images):
        count = rng.integers(0, 12)
        kinds = rng.choice(3, count, p=[0.7, 0.15, 0.15])
        classes = np.where((kinds > 0) & (rng.random(count) < 0.4), ANY_CLASS, rng.integers(0, 2, count))
        truth.append(Labels.of(np.column_stack([boxes(count), classes, kinds])))
        count = rng.integers(0, guesses + 1)
        scores = rng.integers(1, 8, count) / 8 if tied else rng.random(count)
        found.append(Detections(boxes(count), scores, rng.choice(3, count, p=[0.7, 0.25, 0.05])))
    return truth, found


def pycocotools_precision(truth, found):
    """(IoU, recall, class, size), NaN where undefined. An area outside every range makes it ignore one instance."""

    def dataset(rows):
        coco = COCO()
        coco.dataset = {
            "images": [{"id": image} for image in range(len(truth))],
            "categories": [{"id": index} for index in range(len(NAMES))],
            "annotations": [{"id": number, **row} for number, row in enumerate(rows, 1)],
        }
        coco.createIndex()
        return coco

    def row(image, box, index, **more):
        size = box[2:] - box[:2]
        return {"image_id": image, "category_id": index, "bbox": [*box[:2], *size], "area": size.prod(), **more}

    true = [
        row(image, box, index, iscrowd=int(kind == Kind.REGION), **({"area": -1} if kind == Kind.IGNORED else {}))
        for image, labels in enumerate(truth)
        for box, own, kind in zip(labels.boxes, labels.classes, labels.kinds, strict=True)
        for index in (range(len(NAMES)) if own == ANY_CLASS else [own])
    ]
    guessed = [
        row(image, box, index, score=value)
        for image, each in enumerate(found)
        for box, value, index in zip(each.boxes, each.scores, each.classes, strict=True)
    ]
    evaluator = COCOeval(dataset(true), dataset(guessed), "bbox")
    evaluator.params.maxDets = [100]
    evaluator.evaluate()
    evaluator.accumulate()
    precision = evaluator.eval["precision"][..., 0]
    return np.where(precision < 0, np.nan, precision)


def close(values):
    values = values[~np.isnan(values)]
    return pytest.approx(values.mean(), abs=1e-9) if values.size else None


@given(st.integers(0, 2**32), st.integers(1, 4), st.sampled_from([3, 30, 220]))
def test_coco_equals_pycocotools(seed, images, guesses):
    truth, found = random_case(seed, images, guesses)
    theirs = pycocotools_precision(truth, found)
    matches = match(truth, found, 3)
    ours = score(matches, NAMES)
    assert ours["map"] == close(theirs[..., 0])
    assert ours["map50"] == close(theirs[0, ..., 0])
    assert list(ours["ap50"].values()) == [close(theirs[0, :, index, 0]) for index in range(3)]
    assert list(map50_by_size(matches).values()) == [close(theirs[0, ..., size]) for size in (1, 2, 3)]
    np.testing.assert_allclose(precision_curves(matches), theirs[0, ..., 0].T, atol=1e-9)


def plain_voc_ap(truth, found, index):
    def overlap(box, other, kind):
        common = np.prod(np.maximum(np.minimum(box[2:], other[2:]) - np.maximum(box[:2], other[:2]), 0))
        own = np.prod(box[2:] - box[:2])
        return common / (own if kind == Kind.REGION else own + np.prod(other[2:] - other[:2]) - common)

    truth = [labels[np.isin(labels.classes, [index, ANY_CLASS])] for labels in truth]
    guesses = [(i, each, n) for i, each in enumerate(found) for n in np.flatnonzero(each.classes == index)]
    taken, outcomes = set(), []
    for image, each, number in sorted(guesses, key=lambda guess: -guess[1].scores[guess[2]]):
        kinds = truth[image].kinds
        overlaps = np.array([overlap(each.boxes[number], *box) for box in zip(truth[image].boxes, kinds, strict=True)])
        single = np.append(np.where(kinds == Kind.REGION, 0, overlaps), 0)
        best = single.argmax()
        if single[best] > 0.5 and kinds[best] == Kind.IGNORED:
            continue
        if single[best] > 0.5 and (image, best) not in taken:
            taken.add((image, best))
            outcomes.append(1)
        elif not (overlaps[kinds == Kind.REGION] >= 0.5).any():
            outcomes.append(0)
    objects = sum(len(labels.objects()) for labels in truth)
    precision = np.cumsum(outcomes) / np.arange(1, len(outcomes) + 1)
    return sum(precision[place:].max() for place in np.flatnonzero(outcomes)) / objects if objects else None


@given(st.integers(0, 2**32), st.integers(1, 4))
def test_voc_equals_a_plain_loop(seed, images):
    truth, found = random_case(seed, images, 25)
    ours = score(match(truth, found, 3, "voc"), NAMES)["ap50"]
    assert list(ours.values()) == pytest.approx([plain_voc_ap(truth, found, index) for index in range(3)])


@pytest.mark.parametrize("protocol", ["coco", "voc"])
class TestEitherProtocol:
    def test_no_predictions_give_zero_and_a_class_without_objects_none(self, protocol):
        result = score(match([Labels.of([[0, 0, 9, 9, 0, 0]])], [detections()], 2, protocol), ["a", "b"])
        assert result == {"map50": 0, "map": 0, "precision": None, "recall": 0, "ap50": {"a": 0, "b": None}}

    def test_no_images_leave_everything_undefined(self, protocol):
        result = score(match([], [], 1, protocol), ["a"])
        assert result == {"map50": None, "map": None, "precision": None, "recall": None, "ap50": {"a": None}}

    def test_an_ignored_region_gives_no_false_positive(self, protocol):
        truth = Labels.of([[0, 0, 9, 9, 0, Kind.OBJECT], [50, 0, 150, 99, ANY_CLASS, Kind.REGION]])
        found = detections([60, 5, 70, 15, 0.9, 0], [80, 5, 90, 15, 0.9, 1], [0, 0, 9, 9, 0.5, 0])
        result = score(match([truth], [found], 2, protocol), ["a", "b"])
        assert (result["map"], result["precision"]) == pytest.approx((1, 1))

    def test_precision_and_recall_use_the_threshold(self, protocol):
        truth = Labels.of([[0, 0, 9, 9, 0, 0], [20, 0, 29, 9, 0, 0]])
        found = detections([0, 0, 9, 9, 0.9, 0], [50, 0, 59, 9, 0.25, 0], [20, 0, 29, 9, 0.1, 0])
        matches = match([truth], [found], 1, protocol)
        assert [score(matches, ["a"])[key] for key in ("precision", "recall")] == [1 / 2, 1 / 2]
        assert [score(matches, ["a"], 0.05)[key] for key in ("precision", "recall")] == [2 / 3, 1]

    def test_weights_equal_matching_the_repeated_images(self, protocol):
        truth, found = random_case(1, 8, 60, tied=False)
        chosen = [0, 0, 0, 2, 5, 5, 7]
        again = score(match([truth[i] for i in chosen], [found[i] for i in chosen], 3, protocol), NAMES)
        subset = score(match(truth, found, 3, protocol), NAMES, images=chosen)
        assert subset.pop("ap50") == pytest.approx(again.pop("ap50"))
        assert subset == pytest.approx(again)

    def test_small_batches_change_nothing(self, protocol, monkeypatch):
        truth, found = random_case(2, 5, 80)
        whole = match(truth, found, 3, protocol)
        monkeypatch.setattr(matching, "_PAIRS_AT_ONCE", 17)
        parts = match(truth, found, 3, protocol)
        assert (whole.hit == parts.hit).all() and (whole.false == parts.false).all()
        assert average_precision(parts, np.ones((1, 5), np.int32))[0, 0] > 0
