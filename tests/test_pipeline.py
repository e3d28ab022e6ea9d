"""One small workspace, through the real Prefect, DVC and MLflow. The tests that change it put it back."""

import base64
import json
import shutil
import sqlite3
import subprocess

import numpy as np
import pytest
from filelock import FileLock
from running import TINY, command, fogline, sets

from fogline import load_detector
from fogline.images import read_image
from fogline.pipeline.environment import switch_off_telemetry

METHODS = ["baseline", "synt", "progressive"]


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "my fog é"
    small = ["data.scenes={source: 20, target: 6, test: 6}", f"compare=[{','.join(METHODS)}]"]
    fogline("init", folder, *sets([*TINY, *small]))
    return folder, fogline("run", folder)


@pytest.fixture
def workspace(first_run):
    return first_run[0]


@pytest.fixture
def mlflow(workspace):
    switch_off_telemetry()
    import mlflow

    mlflow.set_tracking_uri(f"sqlite:///{workspace / 'mlflow.db'}")
    return mlflow


def trainings(mlflow):
    runs = mlflow.search_runs(experiment_names=["fogline"], output_format="list", order_by=["start_time"])
    return [run for run in runs if run.info.run_name != "report"]


def test_a_run_prints_its_plan_and_writes_the_comparison(first_run):
    workspace, printed = first_run
    assert printed.index("5 steps") < printed.index("[1/") < printed.index("mAP50") < printed.index("index.html")
    metrics = json.loads((workspace / "reports/metrics.json").read_text())
    assert list(metrics) == METHODS
    assert list(metrics["synt"]) == ["source", "source-haze", "fog"]
    assert set(metrics["synt"]["fog"]) == {"map50", "map", "precision", "recall", "ap50"}
    page = (workspace / "reports/index.html").read_text()
    assert all(word in page for word in ("generated", "slim neck", "translated", "data:image/"))


def test_git_sees_only_what_a_user_should_commit(workspace):
    listed = subprocess.check_output(["git", "ls-files", "--others", "--exclude-standard"], cwd=workspace, text=True)
    assert set(listed.split()) == {
        *(".dvc/.gitignore", ".dvc/config", ".dvcignore", ".fogline/stage", ".gitignore"),
        *("dvc.lock", "dvc.yaml", "params.yaml", "reports/metrics.json"),
    }


def test_prefect_ran_a_task_for_each_stage(workspace):
    with sqlite3.connect(workspace / ".fogline/prefect/prefect.db") as database:
        assert ("COMPLETED",) in database.execute("select state_type from flow_run").fetchall()
        tasks = {name for (name,) in database.execute("select name from task_run")}
    assert {"prepare-source", "cyclegan", "train-synt", "adapt-progressive"} <= tasks


def test_mlflow_holds_params_curves_scores_and_models(workspace, mlflow):
    runs = {run.info.run_name: run for run in trainings(mlflow)}
    assert set(runs) == {*METHODS, "stage1", "cyclegan"}
    assert runs["synt"].data.params["method.haze"] == "depth"
    assert {"loss", "loss/domain", "fog/map50", "source/ap50/car"} <= set(runs["progressive"].data.metrics)
    uri = f"runs:/{runs['synt'].info.run_id}/detector"
    photo = workspace / "scenes/fog/00000.jpg"
    (served,) = mlflow.pyfunc.load_model(uri).predict([base64.b64encode(photo.read_bytes()).decode()])
    assert len(served) == len(load_detector(workspace / "models/synt")(read_image(photo)))
    for model, out in ((uri, "uri.json"), ("models/synt", "folder.json")):
        fogline("predict", model, photo, "--out", workspace.parent / out, cwd=workspace)
    assert (workspace.parent / "uri.json").read_text() == (workspace.parent / "folder.json").read_text() != "[]\n"
    assert not [path for path in (workspace / "mlartifacts").rglob("*") if path.suffix in (".pkl", ".pt", ".pth")]


def test_predict_and_score_give_the_reports_figures(workspace, tmp_path):
    truth = workspace / "scenes/fog-test"
    fogline(
        "predict", workspace / "models/synt", truth / "images", "--out", tmp_path / "p.json", "--draw", tmp_path / "d"
    )
    scores = json.loads(fogline("score", truth, tmp_path / "p.json", "--json"))
    assert scores == json.loads((workspace / "reports/metrics.json").read_text())["synt"]["fog"]
    assert len(list((tmp_path / "d").iterdir())) == 6
    written = [row["box"] for row in json.loads((tmp_path / "p.json").read_text()) if row["file"] == "00000.jpg"]
    found = load_detector(workspace / "models/synt", threshold=0)(read_image(truth / "images/00000.jpg"))
    assert len(written) == 100
    assert np.array_equal(found.boxes, written)


def test_set_aside_makes_a_model_labelled_set(workspace, tmp_path):
    fogline("set-aside", workspace / "models/synt", workspace / "scenes/fog", tmp_path / "aside", "--count", 3)
    assert "model-labelled" in (tmp_path / "aside/annotations.json").read_text()
    assert len(list((tmp_path / "aside/images").iterdir())) == 3


def test_a_second_run_does_no_work(workspace):
    lock = (workspace / "dvc.lock").read_text()
    assert "Everything is up to date" in fogline("run", workspace)
    assert command("dvc", "repro", cwd=workspace).count("Running stage") == 1  # `plan`
    assert (workspace / "dvc.lock").read_text() == lock


def test_a_deleted_model_comes_back_without_training(workspace, mlflow):
    weights, before = (workspace / "models/synt/model.safetensors").read_bytes(), len(trainings(mlflow))
    shutil.rmtree(workspace / "models/synt")
    command("dvc", "repro", cwd=workspace)
    assert (workspace / "models/synt/model.safetensors").read_bytes() == weights
    assert len(trainings(mlflow)) == before


def test_a_haze_setting_retrains_synt_and_not_baseline(workspace, mlflow):
    before = len(trainings(mlflow))
    fogline("run", workspace, "--set", "haze.beta=[2, 4]")
    assert [run.info.run_name for run in trainings(mlflow)[before:]] == ["synt"]


def test_a_non_finite_loss_fails_the_stage_and_caches_nothing(workspace):
    fogline("plan", workspace, "--set", "methods.baseline.rate=1e30")
    cached = set((workspace / ".dvc/cache").rglob("*"))
    assert "not finite" in command("dvc", "repro", "-s", "train-baseline", cwd=workspace, fails=True)
    assert not (workspace / "models/baseline").exists()
    assert set((workspace / ".dvc/cache").rglob("*")) == cached
    fogline("plan", workspace, "--set", "methods.baseline={}")
    command("dvc", "repro", "-s", "train-baseline", cwd=workspace)


def test_plain_dvc_refuses_a_graph_that_is_out_of_date(workspace):
    settings = (workspace / "params.yaml").read_text()
    (workspace / "params.yaml").write_text(settings.replace("progressive]", "progressive, strong]"))
    assert "fogline plan" in command("dvc", "repro", cwd=workspace, fails=True)
    (workspace / "params.yaml").write_text(settings)
    command("dvc", "repro", "plan", cwd=workspace)


def test_runs_never_overlap(workspace):
    with FileLock(workspace / ".fogline/run.lock"):
        assert "is running in" in fogline("run", workspace, fails=True)
