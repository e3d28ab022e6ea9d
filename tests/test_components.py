"""The stages, run in this process on a user's files: quicker than through DVC, which `test_pipeline` covers."""

import json
import os
import shutil
from contextlib import chdir
from importlib import import_module

import pytest
import trees
from PIL import Image
from running import TINY, mlflow_client
from safetensors.torch import load_file, save_file

from fogline.data.demo import write_demo
from fogline.errors import FoglineError
from fogline.flows.workspace import configure, create
from fogline.pipeline import graph, sources

SMALL = [*TINY, "data.size={short_side: 96, long_side: 192}", "cyclegan.reduction=1", "cyclegan.crop=64"]


@pytest.fixture(scope="module", autouse=True)
def one_database(tmp_path_factory):
    """Making MLflow's tables takes seconds, so these workspaces share them."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path_factory.mktemp('tracking') / 'mlflow.db'}")
        yield


def run_stages(workspace, until=None):
    params = configure(workspace, [])
    sources.write_digests(workspace, params)
    with chdir(workspace):
        for stage in graph.stages(params):
            for out in stage.outs:  # as DVC does
                shutil.rmtree(out, ignore_errors=True)
            import_module(f"fogline.components.{stage.command[0]}").run(params, *stage.command[1:])
            assert all(out.exists() for out in stage.outs), stage.name
            if stage.name == until:
                return


@pytest.fixture
def files(tmp_path):
    trees.write_kitti(tmp_path / "clear")
    trees.write_voc(tmp_path / "fog", {"train": 5})
    trees.write_rtts(tmp_path / "test", 3)
    for number, path in enumerate(sorted((tmp_path / "test/JPEGImages").iterdir())):
        Image.open(path).rotate(180 if number % 2 else 10).save(path)
    return tmp_path


def make(files, name, assignments, **options):
    classes = ["data.classes={car: [car], person: [pedestrian]}"]
    create(files / name, "cpu", files / "clear", files / "fog", assignments=[*SMALL, *classes, *assignments], **options)
    return files / name


def test_scrambling_target_labels_leaves_seeded_weights_identical(files):
    def weights(name):
        workspace = make(files, name, ["compare=[progressive, fogline]"], val=[f"fog={files / 'fog'}"])
        run_stages(workspace, until="adapt-fogline")
        models = [(workspace / f"models/{each}/model.safetensors").read_bytes() for each in ("progressive", "fogline")]
        return models, (workspace / "labels/sets/fog.json").read_text()

    models, labels = weights("first")
    for path in (files / "fog/Annotations").iterdir():
        path.write_text(trees.voc_xml(f"{path.stem}.jpg", trees.SIZE, [("person", (3, 3, 30, 40))]))
    scrambled_models, scrambled_labels = weights("second")
    assert scrambled_labels != labels
    assert scrambled_models == models


def test_a_resized_copy_of_a_test_image_trains_nothing(files):
    photo = Image.open(files / "test/JPEGImages/0001.png")
    photo.resize((photo.width * 2, photo.height * 2)).save(files / "fog/JPEGImages/copy.jpg", quality=90)
    workspace = make(files, "ws", ["compare=[direct]"], test=[f"real={files / 'test'}"])
    run_stages(workspace, until="screen")
    with chdir(workspace):
        sets = import_module("fogline.components.sets")
        assert {photo.name for photo in sets.photos("target")} - {photo.name for photo in sets.screened("target")} == {
            "JPEGImages/copy.jpg"
        }


def test_a_target_that_is_all_test_images_is_refused(files):
    with pytest.raises(FoglineError, match="--val, not --test"):
        run_stages(make(files, "ws", ["compare=[direct]"], test=[f"real={files / 'fog'}"]))


def tiny_labeller(folder):
    """A hub detector with random weights, which knows cars and not persons."""
    from transformers import YolosConfig, YolosForObjectDetection, YolosImageProcessor

    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_hidden_layers": 1, "num_attention_heads": 1}
    config = YolosConfig(**sizes, image_size=[64, 64], num_detection_tokens=5, id2label={0: "kite", 1: "Car"})
    model = YolosForObjectDetection(config)
    model.class_labels_classifier.layers[-1].bias.data[1] = 9
    model.save_pretrained(folder)
    YolosImageProcessor().save_pretrained(folder)
    return folder


def test_a_labeller_that_lacks_weights_is_refused(files):
    stored = tiny_labeller(files / "labeller") / "model.safetensors"
    save_file({key: value for key, value in load_file(stored).items() if "bbox" not in key}, stored)
    with pytest.raises(FoglineError, match="its weights lack bbox_predictor"):
        run_stages(make(files, "ws", ["compare=[distilled]", f"labeller.model={stored.parent}"]))


def test_every_other_method_an_outside_row_and_two_seeds_reach_the_report(files, capsys):
    methods = ["baseline", "strong", "synt", "synt-ramp", "augment", "progressive-constant", "oracle", "distilled"]
    (files / "mine.json").write_text(
        json.dumps([{"file": "0000.png", "class": "car", "score": 1, "box": [1, 1, 9, 9]}])
    )
    assignments = [
        f"compare=[{','.join(methods)}]",
        "haze.mode=offline",
        "haze.visibility=[50, 100]",
        f"data.target_labels={files / 'fog'}",
        f"labeller.model={tiny_labeller(files / 'labeller')}",
        "labeller.size={short_side: 64, long_side: 128}",
        f"evaluate.predictions.mine.real={files / 'mine.json'}",
    ]
    workspace = make(files, "ws", assignments, test=[f"real={files / 'test'}"])
    run_stages(workspace)
    assert "does not know person" in capsys.readouterr().out
    assert list(json.loads((workspace / "reports/metrics.json").read_text())) == [*methods, "labeller", "mine"]
    proposed = json.loads((workspace / "labels/target.model-labelled.coco.json").read_text())
    assert "model-labelled" in proposed["info"]["description"]
    assert len(proposed["annotations"]) >= 5
    assert len(list((workspace / "haze").glob("*.jpg"))) == len(list((workspace / "data/source").glob("*.jpg")))
    shutil.rmtree(workspace)

    workspace = make(files, "ws", ["compare=[baseline]", "repeats=2"])
    run_stages(workspace)
    assert len({path.read_bytes() for path in workspace.glob("models/*/model.safetensors")}) == 2
    comparison = json.loads((workspace / "evaluation/comparison.json").read_text())
    assert len(comparison["seeds"]["baseline"]["source"]["map50"]) == 2
    assert "not measured" in (workspace / "reports/index.html").read_text().lower()


def test_the_champion_falls_only_to_a_model_that_is_no_worse_on_the_val_set(tmp_path):
    write_demo(tmp_path, 0, source=12, target=1, test=1)
    clear, workspace = tmp_path / "clear", tmp_path / "ws"
    settings = [*TINY, "compare=[baseline]", "mlflow.name=contest", "source_haze.visibilities=[]"]
    create(workspace, "demo", clear, val=[f"seen={clear}"], assignments=[*settings, "data.val.seen.split=all"])

    def contend(*assignments):
        configure(workspace, assignments)
        run_stages(workspace)
        client = mlflow_client(os.environ["MLFLOW_TRACKING_URI"])
        newest = client.search_model_versions("name = 'contest'", order_by=["version_number DESC"])[0]
        return int(client.get_registered_model("contest").aliases["champion"]), newest.tags["promotion"]

    assert contend()[0] == 1
    champion, reason = contend("train.steps=[120, 120]", "train.batch=4", "train.learning_rate=4e-3")
    assert champion == 2 and "version 1 scores" in reason
    score = reason.split()[-1].rstrip(".")
    # At another working size, the champion is rescored on the user's own files.
    champion, reason = contend("train.steps=[1, 1]", "data.size={short_side: 96, long_side: 160}")
    assert champion == 2 and f"is not made the champion: version 2 scores mAP50 {score} on seen" in reason
