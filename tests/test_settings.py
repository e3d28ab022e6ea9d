import json
import re
from pathlib import Path

import pytest
import trees
from running import fogline

from fogline.data.classes import ClassMap
from fogline.data.demo import write_demo
from fogline.errors import FoglineError
from fogline.flows.workspace import configure, create
from fogline.pipeline import graph, methods, sources
from fogline.pipeline.manual import settings_page
from fogline.pipeline.params import load_params
from fogline.pipeline.profiles import METHODS

CHECKOUT = Path(__file__).parents[1]


@pytest.fixture
def demo(tmp_path):
    create(tmp_path / "demo", None, None)
    return tmp_path / "demo"


@pytest.fixture(scope="module")
def kitti(tmp_path_factory):
    folder = tmp_path_factory.mktemp("kitti")
    trees.write_kitti(folder)
    return folder


def entries(params):
    return graph.graph(params)["stages"]


@pytest.mark.parametrize("name", ["params.yaml", "dvc.yaml", ".fogline/stage"])
def test_the_checkout_is_the_demo(demo, name):
    assert (CHECKOUT / name).read_text() == (demo / name).read_text(), "run `make generated`"


def test_the_settings_page_is_current():
    assert (CHECKOUT / "docs/settings.md").read_text() == settings_page(), "run `make generated`"


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("haze.airligth=200", "haze.airligth: there is no such setting. Did you mean airlight"),
        ("methods.synt.lenght=2", "Did you mean length"),
        ("haze.share=2", "haze.share: .* less than or equal to 1"),
        ("haze.beta=[3, 1]", "from low to high"),
        ("train.crop=[100, 64]", "multiple of 32"),
        ("compare=[basline]", "Did you mean baseline"),
        ("compare=[oracle]", "data.target_labels=PATH"),
        ("methods.baseline.start=progressive", "start from itself"),
        ("data.test.source=scenes/fog-test", "name source is taken"),
        ("data.test.$(x)=scenes/fog-test", "cannot be a name"),
        ("data.test.real=nowhere", "nowhere does not exist"),
        ("seed", "KEY=VALUE"),
        ("seed=[1", "not valid YAML"),
        ("seed=[&a [1], *a]", "aliases"),
    ],
)
def test_a_mistake_names_its_setting_and_changes_nothing(demo, assignment, message):
    before = (demo / "params.yaml").read_text()
    with pytest.raises(FoglineError, match=message):
        configure(demo, ["seed=5", assignment])
    assert (demo / "params.yaml").read_text() == before


def test_set_reads_yaml_as_dvc_does_and_keeps_the_comments(demo):
    configure(demo, ["train.learning_rate=1e-4"])
    assert load_params(demo).train.learning_rate == 0.0001
    assert "# At its peak." in (demo / "params.yaml").read_text()


def test_only_needed_stages_exist_and_a_new_method_changes_no_other(demo):
    alone = entries(configure(demo, ["compare=[baseline]"]))
    assert not {"depth", "cyclegan", "prepare-target", "train-synt"} & set(alone)
    more = entries(configure(demo, ["methods.mine={start: synt, align: target}", "compare=[baseline, mine]"]))
    assert {"depth", "train-synt", "adapt-mine"} <= set(more)
    assert more["train-baseline"] == alone["train-baseline"]


def test_no_training_but_the_oracles_depends_on_target_or_test_labels(demo):
    every = ",".join(METHODS)
    params = configure(demo, ["data.target_labels=scenes/fog-test", f"compare=[{every}]"])
    for name, entry in entries(params).items():
        if name.startswith(("train-", "adapt-", "cyclegan")):
            read = {dep for dep in entry["deps"] if dep.startswith(("labels/sets", "data/"))}
            allowed = {"labels/sets/source.json", "data/source", "data/target", "data/translated"}
            assert (read <= allowed) == (name != "train-oracle"), name


def test_steps_scale_with_the_data_within_their_bounds(demo):
    params = configure(demo, ["train.epochs=8", "train.batch=8", "train.steps=[100, 1000]"])
    assert [methods.own_steps(params, "baseline", images) for images in (10, 500, 10**6)] == [100, 500, 1000]


def test_strong_has_the_steps_of_fogline(tmp_path, kitti):
    for profile in ("demo", "cpu", "gpu"):
        params = create(tmp_path / profile, profile, kitti)
        assert methods.total_steps(params, "strong", 1000) == methods.total_steps(params, "fogline", 1000)


def test_an_edit_to_the_report_cannot_retrain():
    training = sources.modules_of("train")
    assert {"fogline.training.loop", "fogline.detection.yolo_loss", "fogline.haze.law"} <= set(training)
    assert not [module for module in training if re.search("report|evaluation|translation", module)]
    assert "fogline.report.page" in sources.modules_of("report")


def test_the_library_imports_no_pipeline_tool():
    for path in (CHECKOUT / "fogline").rglob("*.py"):
        assert not re.search(r"^\s*(from|import) (prefect|dvc|mlflow)\b", path.read_text(), re.MULTILINE), path


def test_without_a_target_only_methods_that_need_none_are_compared(tmp_path, kitti, monkeypatch):
    monkeypatch.chdir(kitti.parent)
    params = create(tmp_path / "ws", "cpu", Path(kitti.name))
    assert params.compare == ["baseline", "strong", "synt"]
    assert params.data.source.path == str(kitti)


def test_init_lists_every_problem_and_leaves_nothing(tmp_path, kitti):
    (tmp_path / "empty").mkdir()
    with pytest.raises(FoglineError, match=r"(?s)boat.*matches nothing.*Pedestrian.*data\.target"):
        create(tmp_path / "ws", "cpu", kitti, tmp_path / "empty", class_map=ClassMap.parse(["boat=ship"]))
    with pytest.raises(FoglineError, match=r"is inside data\.source"):
        create(kitti / "ws", "cpu", kitti)
    assert not (tmp_path / "ws").exists()
    assert not (kitti / "ws").exists()


def test_a_test_set_without_boxes_is_told_from_one_with_other_classes(tmp_path):
    write_demo(tmp_path / "photos", 0, source=10, target=1, test=2)
    (file,) = (tmp_path / "photos/fog-test").glob("*.json")
    labels, test = json.loads(file.read_text()), [f"data.test.real={file.parent}"]
    renamed = [each | {"name": f"boat{each['id']}"} for each in labels["categories"]]
    for change, message in ({"annotations": []}, "hold no boxes"), ({"categories": renamed}, "Join its names"):
        file.write_text(json.dumps(labels | change))
        with pytest.raises(FoglineError, match=message):
            create(tmp_path / "ws", "cpu", tmp_path / "photos/clear", assignments=test)


def test_a_set_named_by_its_label_file_has_its_images_watched(tmp_path):
    trees.write_yolo(tmp_path / "yolo")
    params = create(tmp_path / "ws", "cpu", tmp_path / "yolo/data.yaml")
    watched = entries(params)["prepare-source"]["deps"]
    for file in [*(tmp_path / "yolo").rglob("*.jpg"), *(tmp_path / "yolo").rglob("*.txt")]:
        assert any(file.is_relative_to(dep) for dep in watched), file


def test_the_command_line_explains_a_mistake_without_a_traceback(tmp_path, kitti):
    assert "fogline init" in fogline("run", tmp_path, fails=True)
    assert "already exists" in fogline("init", kitti, fails=True)
    assert "is not a fogline model" in fogline("predict", tmp_path, kitti, "--out", tmp_path / "p.json", fails=True)
    assert not list(tmp_path.iterdir())


def test_without_a_cue_for_geometry_init_says_so(tmp_path, capsys):
    trees.write_voc(tmp_path / "parts", names=("bolt", "nut"))
    assert create(tmp_path / "ws", "cpu", tmp_path / "parts").depth.estimator == "ramp"
    assert "no cue" in capsys.readouterr().err
    with pytest.raises(FoglineError, match="no cue"):
        configure(tmp_path / "ws", ["depth.estimator=geometry"])
