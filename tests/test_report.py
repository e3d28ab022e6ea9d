import base64
import io
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import cv2
import numpy as np
import pytest
from rich.console import Console

from fogline.data.model import Detections, LabelledSet, Labels, Photo
from fogline.evaluation.comparison import TestSet, compare
from fogline.images import WorkingSize, write_image
from fogline.report.charts import project
from fogline.report.context import DataRow, MethodNotes, Paper, ReportContext, Strip
from fogline.report.page import write_report
from fogline.report.pictures import gallery
from fogline.report.terminal import print_comparison

METHOD, SET, CLASSES = "_<script>$x$", '"><b>[red]', ["$\\nope$", "<i>車"]
GREY = np.full((50, 100, 3), 90, np.uint8)


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text("utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name in ("src", "href")]

    def handle_data(self, data):
        self.text += data


def content(uri):
    return base64.b64decode(uri.partition(",")[2])


def compared(sets, found):
    options = {"protocol": "coco", "threshold": 0.25, "seed": 0, "working": WorkingSize(50, 100), "draws": 50}
    return compare(sets, found, default=METHOD, candidates=list(found), **options)


def printed(comparison):
    console = Console(file=io.StringIO(), width=80)
    print_comparison(comparison, console)
    return console.file.getvalue()


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    """The photo's file is a quarter of its stated size, as a workspace's copy may be."""
    path = tmp_path_factory.mktemp("photos") / "grey.png"
    write_image(path, GREY)
    photos = [Photo(f"<u>{i}.png", path, 400, 200, tags={"level": f"0.0{i % 2 + 1}"}) for i in range(12)]
    labels = Labels.of([[200, 100, 300, 180, 0, 0], [310, 100, 390, 180, 1, 0]])
    data = LabelledSet(photos, [labels] * 12, CLASSES)
    sets = {"source": TestSet(data, "source"), SET: TestSet(data, "test"), "50 m": TestSet(data, "visibility", 50)}
    right = Detections(labels.boxes, np.array([0.9, 0.8]), labels.classes)
    found = {
        "baseline": {name: [[right.above(1)] * 12] for name in sets},
        METHOD: {name: [[right] * 12, [right] * 12] for name in sets},
        "present": {SET: [[right.above(0.85)] * 12]},
    }
    return compared(sets, found), ReportContext(sets=sets, found=found)


@pytest.fixture(scope="module")
def page(study, tmp_path_factory):
    comparison, context = study
    strip = Strip("<u>strip", {"clear": GREY, "depth": np.array([[1, 2, np.inf, np.nan]] * 4)})
    vectors = np.random.default_rng(0).normal(size=(9, 4))
    context = replace(
        context,
        title="<script>title",
        detector="YOLOv4 on ResNet-18",
        generated=True,
        methods={METHOD: MethodNotes("haze", 1200, 12.5, "a hub labeller"), "baseline": MethodNotes()},
        data=[DataRow("target", "unlabelled", 4321)],
        notes=["a note"],
        warnings=["a warning"],
        paper=Paper("Hsu et al.", "VOC mAP", {METHOD: {SET: 36.9}, "absent": {"other": 1}}, {"Chen": {SET: 27.6}}),
        strips=[strip],
        weights=np.ones(5),
        best_translations=[strip],
        worst_translations=[strip],
        features={"before": {"source": vectors, "target": vectors + 3}, "after": {"source": vectors}},
    )
    path = tmp_path_factory.mktemp("reports") / "index.html"
    write_report(path, comparison, context)
    return Page(path)


def test_the_answer_comes_first_and_every_part_follows(page):
    expected = ["generated, not photographed", "Did it help?", "+100.0", "helped", "The model to use", "a hub labeller"]
    expected += ["a warning", "COCO protocol", "1,200", "Verdicts", "36.9", "Chen (quoted)", "mAP50 by seed"]
    expected += ["against visibility", "by object size", "pooled", "gained most", "Worst translations", "4,321"]
    places = [page.text.index(words) for words in expected]
    assert places == sorted(places)


def test_the_page_needs_nothing_else(page):
    assert len(page.links) > 20 and all(link.startswith("data:") for link in page.links)


def test_names_stay_text_on_the_page_and_in_its_charts(page):
    assert not page.tags & {"script", "u"}
    assert all(name in page.text for name in (METHOD, SET, *CLASSES))
    chart = next(link for link in page.links if link.startswith("data:image/svg"))
    assert {METHOD, *CLASSES} <= set(ElementTree.fromstring(content(chart)).itertext())


def test_boxes_are_drawn_where_they_belong_on_a_smaller_copy(study):
    pictures = dict(gallery(SET, *study)["Examples"][0].pictures)
    drawn = {}
    for caption, uri in pictures.items():
        image = cv2.imdecode(np.frombuffer(content(uri), np.uint8), cv2.IMREAD_GRAYSCALE)
        drawn[caption] = np.flatnonzero(image[round(0.7 * len(image))] > 130) / image.shape[1]
    assert not len(drawn["baseline"])
    for caption in ("labels", METHOD):
        assert (drawn[caption].min(), drawn[caption].max()) == pytest.approx((200 / 400, 390 / 400), abs=0.01)


@pytest.mark.parametrize("images", [0, 1])
def test_a_run_with_nothing_to_measure_still_reports(tmp_path, images):
    data = LabelledSet([Photo("a.jpg", tmp_path / "a.jpg", 9, 9)] * images, [Labels.of()] * images, ["car"])
    nothing = Detections(np.zeros((0, 4)), np.zeros(0), np.zeros(0, np.int64))
    found = {method: {"source": [[nothing] * images]} for method in ("baseline", METHOD)}
    comparison = compared({"source": TestSet(data, "source")}, found)
    write_report(tmp_path / "index.html", comparison, ReportContext())
    text = Page(tmp_path / "index.html").text
    assert "The gain on the target is not measured" in text and "generated" not in text
    assert "not measured" in printed(comparison)


def test_the_terminal_keeps_names_as_text(study):
    text = printed(study[0])
    assert all(words in text for words in (SET, *CLASSES, "helped", f"Model to use: {METHOD}", "COCO protocol"))


def test_many_classes_fit_eighty_columns_uncut(tmp_path):
    names = [f"long-class-{number:02d}" for number in range(14)]
    labels = Labels.of([[0, 0, 9, 9, index, 0] for index in range(14)])
    data = LabelledSet([Photo("a.jpg", tmp_path / "a.jpg", 9, 9)], [labels], names)
    found = {"baseline": {"source": [[Detections(labels.boxes, np.ones(14), labels.classes)]]}}
    text = printed(compared({"source": TestSet(data, "source")}, found))
    assert all(name in text for name in names) and text.count("100.0") == 15
    assert max(map(len, text.splitlines())) <= 80


def test_the_projection_keeps_a_gap_between_domains():
    vectors = np.random.default_rng(0).normal(size=(50, 16))
    flat = project({"source": vectors, "target": vectors + 5})
    assert np.abs(flat["source"] - flat["target"]).mean(axis=0) == pytest.approx([20, 0], abs=0.5)
