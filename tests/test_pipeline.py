"""One small workspace, through the real Prefect, DVC and MLflow. The tests that change it come last."""

import base64
import json
import re
import shutil
import sqlite3

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from running import FEW_SCENES, TINY, command, fogline, git, mlflow_client, sets, trainings

from fogline import load_detector
from fogline.flows.planning import held
from fogline.images import read_image

METHODS = ["baseline", "synt", "progressive"]


@pytest.fixture(scope="module")
def first_run(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs") / "my fog é"
    fogline("init", folder, *sets([*TINY, FEW_SCENES, f"compare=[{','.join(METHODS)}]"]))
    return folder, fogline("run", folder)


@pytest.fixture
def workspace(first_run):
    return first_run[0]


@pytest.fixture
def client(workspace):
    return mlflow_client(workspace)


def test_a_run_prints_its_plan_and_writes_the_comparison(first_run):
    workspace, printed = first_run
    assert printed.index("5 steps") < printed.index("[1/") < printed.index("mAP50") < printed.index("index.html")
    assert "Warning" not in printed
    metrics = json.loads((workspace / "reports/metrics.json").read_text())
    assert list(metrics) == METHODS
    assert list(metrics["synt"]) == ["source", "source-haze", "fog"]
    assert set(metrics["synt"]["fog"]) == {"map50", "map", "precision", "recall", "ap50"}
    assert not list((workspace / ".fogline/unfinished").iterdir())


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium on PATH")
def test_the_report_shows_in_a_browser_and_fetches_nothing(workspace):
    page_address, fetched = (workspace / "reports/index.html").as_uri(), []
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page(offline=True)
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(page_address)
        assert all(word in page.inner_text("body") for word in ("generated", "slim neck", "translated", *METHODS))
        widths = page.eval_on_selector_all(
            "img", "all => Promise.all(all.map(i => i.decode().then(() => i.naturalWidth)))"
        )
        assert len(widths) > 10 and min(widths) > 0
        assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")
    assert [url for url in fetched if not url.startswith("data:")] == [page_address]


def test_git_sees_only_what_a_user_should_commit(workspace):
    assert set(git("ls-files", "--others", "--exclude-standard", cwd=workspace).split()) == {
        *(".dvc/.gitignore", ".dvc/config", ".dvcignore", ".fogline/stage", ".gitignore"),
        *("dvc.lock", "dvc.yaml", "params.yaml", "reports/metrics.json"),
    }


def test_prefect_ran_a_task_for_each_stage_and_shows_the_comparison(workspace):
    with sqlite3.connect(workspace / ".fogline/prefect/prefect.db") as database:
        assert database.execute("select state_type from flow_run").fetchall() == [("COMPLETED",)]
        tasks = {name for (name,) in database.execute("select name from task_run")}
        assert "| progressive |" in database.execute("select data from artifact").fetchone()[0]
    assert {"prepare-source", "cyclegan", "train-synt", "adapt-progressive"} <= tasks


def test_mlflow_holds_params_curves_scores_and_lineage(workspace, client):
    runs = {run.info.run_name: run for run in trainings(client)}
    assert set(runs) == {*METHODS, "stage1", "cyclegan"}
    assert {run.info.status for run in runs.values()} == {"FINISHED"}
    assert runs["synt"].data.params["method.haze"] == "depth"
    assert {"loss", "loss/domain", "fog/map50", "source/ap50/car"} <= set(runs["progressive"].data.metrics)
    tags = runs["progressive"].data.tags
    assert all(tags[f"fogline.upstream.{name}"] == runs[name].info.run_id for name in ("stage1", "cyclegan"))
    assert json.loads(tags["fogline.data"])["data/target"] in (workspace / "dvc.lock").read_text()
    assert tags["fogline.code.digest"] in (workspace / "code/train.txt").read_text()
    (group,) = {run.data.tags["mlflow.parentRunId"] for run in runs.values()}
    assert {each.path for each in client.list_artifacts(group)} == {"index.html", "metrics.json", "pictures"}


def test_without_a_val_set_models_are_registered_and_none_is_promoted(client):
    assert {each.tags["method"] for each in client.search_model_versions()} == set(METHODS)
    assert not client.get_registered_model("fogline").aliases


def test_a_logged_model_has_a_signature_and_finds_what_its_folder_does(workspace, client):
    import mlflow

    uri, photo = "models:/fogline/2", workspace / "scenes/fog/00000.jpg"
    model = mlflow.pyfunc.load_model(uri)
    assert model.metadata.signature.inputs and model.metadata.signature.outputs
    (served,) = model.predict([base64.b64encode(photo.read_bytes()).decode()])
    assert len(served) == len(load_detector(workspace / "models/synt")(read_image(photo)))
    fogline("predict", uri, photo, "--out", workspace.parent / "uri.json", cwd=workspace)
    written = [row["box"] for row in json.loads((workspace.parent / "uri.json").read_text())]
    assert np.array_equal(load_detector(workspace / "models/synt", threshold=0)(read_image(photo)).boxes, written)
    assert not [path for path in (workspace / "mlartifacts").rglob("*") if path.suffix in (".pkl", ".pt", ".pth")]


def test_predict_and_score_give_the_reports_figures(workspace, tmp_path):
    truth, found = workspace / "scenes/fog-test", tmp_path / "p.json"
    fogline("predict", workspace / "models/synt", truth / "images", "--out", found, "--draw", tmp_path / "d")
    scores = json.loads(fogline("score", truth, found, "--json"))
    assert scores == json.loads((workspace / "reports/metrics.json").read_text())["synt"]["fog"]
    assert len(list((tmp_path / "d").iterdir())) == 6
    assert len(json.loads(found.read_text())) == 600
    over_labels = ["--out", truth / "annotations.json"]
    assert "only read" in fogline("predict", workspace / "models/synt", truth, *over_labels, fails=True)


def test_set_aside_makes_a_model_labelled_set(workspace, tmp_path):
    fogline("set-aside", workspace / "models/synt", workspace / "scenes/fog", tmp_path / "aside", "--count", 3)
    assert "model-labelled" in (tmp_path / "aside/annotations.json").read_text()
    assert len(list((tmp_path / "aside/images").iterdir())) == 3


def test_a_second_run_does_no_work(workspace):
    lock = (workspace / "dvc.lock").read_text()
    assert "Everything is up to date" in fogline("run", workspace)
    assert command("dvc", "repro", cwd=workspace).count("Running stage") == 1  # `plan`
    assert (workspace / "dvc.lock").read_text() == lock


def test_a_deleted_model_comes_back_without_training(workspace, client):
    weights, before = (workspace / "models/synt/model.safetensors").read_bytes(), len(trainings(client))
    shutil.rmtree(workspace / "models/synt")
    command("dvc", "repro", cwd=workspace)
    assert (workspace / "models/synt/model.safetensors").read_bytes() == weights
    assert len(trainings(client)) == before


def test_a_moved_workspace_retrains_nothing_and_keeps_its_artifacts(workspace):
    moved = workspace.rename(workspace.with_name("some where else"))
    try:
        assert "Everything is up to date" in fogline("run", moved)
        client = mlflow_client(moved)
        assert client.list_artifacts(trainings(client)[0].data.tags["mlflow.parentRunId"])
        fogline("export", "models:/fogline/1", moved.parent / "moved.onnx", cwd=moved)
        assert not workspace.exists()
    finally:
        moved.rename(workspace)
    fogline("plan", workspace)


def test_a_colleague_gets_the_results_with_dvc_pull(workspace, tmp_path):
    command("dvc", "remote", "add", "--default", "team", tmp_path / "remote", cwd=workspace)
    command("dvc", "push", cwd=workspace)
    git("add", ".", cwd=workspace)
    git("commit", "-m", "First results", cwd=workspace)
    git("clone", "--quiet", workspace, "clone", cwd=tmp_path)
    command("dvc", "pull", cwd=tmp_path / "clone")
    assert "Everything is up to date" in fogline("run", tmp_path / "clone")
    assert (tmp_path / "clone/reports/index.html").read_bytes() == (workspace / "reports/index.html").read_bytes()
    command("dvc", "plots", "show", "--out", tmp_path / "plots", cwd=tmp_path / "clone")
    assert all(f"{name}.csv" in (tmp_path / "plots/index.html").read_text() for name in METHODS)


def test_a_haze_setting_retrains_synt_alone_and_a_val_set_crowns_a_champion(workspace, client):
    before = trainings(client)
    printed = fogline("run", workspace, *sets(["haze.beta=[2, 4]", "data.val.held=scenes/fog-test"]))
    (new,) = trainings(client)[len(before) :]
    assert new.info.run_name == "synt"
    siblings = f"tags.mlflow.parentRunId = '{new.data.tags['mlflow.parentRunId']}'"
    group = client.search_runs([new.info.experiment_id], siblings)
    (reused,) = [run for run in group if run.info.run_name == "baseline"]
    assert reused.data.tags["fogline.reuses"] == before[0].info.run_id
    assert reused.data.metrics["held/map50"] is not None
    champion = client.get_model_version_by_alias("fogline", "champion")
    assert champion.tags["method"] == re.search(r"Model to use: (\w+)", printed)[1]
    assert "synt.held.map50" in command("dvc", "metrics", "diff", cwd=workspace)


def test_a_non_finite_loss_fails_the_stage_and_caches_nothing(workspace, client):
    fogline("plan", workspace, "--set", "methods.baseline.rate=1e30")
    cached = set((workspace / ".dvc/cache").rglob("*"))
    assert "not finite" in command("dvc", "repro", "-s", "train-baseline", cwd=workspace, fails=True)
    assert not (workspace / "models/baseline").exists()
    assert set((workspace / ".dvc/cache").rglob("*")) == cached
    assert trainings(client)[-1].info.status == "FAILED"


def test_plain_dvc_refuses_a_graph_that_is_out_of_date(workspace):
    settings = (workspace / "params.yaml").read_text()
    (workspace / "params.yaml").write_text(settings.replace("progressive]", "progressive, strong]"))
    assert "fogline plan" in command("dvc", "repro", cwd=workspace, fails=True)


def test_a_second_run_at_once_is_told_who_holds_the_workspace(workspace):
    with held(workspace):
        assert re.search(r"is held by .*'s process \d+ on ", fogline("run", workspace, fails=True))
