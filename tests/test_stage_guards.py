"""What surrounds a stage, and how stages are given their share of the machine."""

import os

import psutil
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from running import running_in, until

from fogline.components import prepare
from fogline.components.stage import run_stage
from fogline.flows.runner import slots
from fogline.flows.stages import clear_leftovers, read_graph
from fogline.flows.workspace import create
from fogline.pipeline.settings import Compute
from fogline.tether import tethered


@pytest.fixture
def demo(tmp_path, monkeypatch):
    create(tmp_path / "demo", None, None)
    (tmp_path / "demo/scenes/fog").mkdir(parents=True)
    monkeypatch.chdir(tmp_path / "demo")
    return tmp_path / "demo"


@pytest.mark.parametrize(
    ("work", "message"),
    [
        (lambda demo: (demo / "scenes/fog/new.jpg").touch(), "scenes/fog was edited"),
        (lambda demo: edit(demo / "params.yaml", "\nseed: 0", "\nseed: 1"), "params.yaml was edited"),
        (lambda _: torch.empty(1 << 50), "out of memory. Lower data.size"),
        (lambda _: os.write(os.open("/dev/full", os.O_WRONLY), b"."), "The disk is full"),
    ],
)
def test_a_stage_fails_with_its_cause(demo, monkeypatch, capsys, work, message):
    monkeypatch.setattr(prepare, "run", lambda *_: None)
    assert run_stage("prepare", "target") == 0
    monkeypatch.setattr(prepare, "run", lambda *_: work(demo))
    assert run_stage("prepare", "target") == 1
    assert message in capsys.readouterr().err


def edit(path, old, new):
    path.write_text(path.read_text().replace(old, new))


@pytest.mark.parametrize("lock", ["schema: '2.0'\nstages:\n  plan:\n    cm", "schema: '2."])
def test_files_that_a_kill_cut_off_do_not_stop_the_next_run(demo, lock):
    (demo / "dvc.lock").write_text(lock)
    (demo / "models/.partial-x").mkdir(parents=True)
    (demo / ".dvc/tmp").mkdir()
    (demo / ".dvc/tmp/rwlock").write_text('{"wri')
    clear_leftovers(demo)
    assert "train-baseline" in read_graph(demo).due
    assert (demo / ".fogline/dvc.lock.damaged").read_text() == lock
    assert not list((demo / "models").iterdir())


def test_a_tethered_child_takes_its_own_children_with_it(tmp_path):
    with tethered("sh", "-c", "sleep 600 & sleep 600", cwd=tmp_path) as child:
        until(lambda: sum(each.name() == "sleep" for each in running_in(tmp_path)) == 2)
        psutil.Process(child.pid).kill()
    until(lambda: not running_in(tmp_path), 5)


def test_each_gpu_is_a_slot(tmp_path, monkeypatch):
    (tmp_path / "nvidia-smi").write_text("#!/bin/sh\nprintf 'GPU-a\\nGPU-b\\nGPU-c\\n'\n")
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)

    def devices(**settings):
        return [slot.get("CUDA_VISIBLE_DEVICES") for slot in slots(Compute(**settings))]

    assert devices() == ["GPU-a", "GPU-b", "GPU-c"]
    assert devices(processes=2) == ["GPU-a,GPU-b"]
    assert devices(side_by_side=1) == ["GPU-a"]
    assert devices(side_by_side=4) == ["GPU-a", "GPU-b", "GPU-c", "GPU-a"]
    assert devices(device="cpu") == [None]
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    assert devices() == ["4", "6"]


@given(st.lists(st.text(min_size=1, max_size=150), min_size=1, max_size=4, unique=True))
def test_any_class_name_is_safe_as_a_metric(names):
    from mlflow.utils.validation import _validate_metric_name

    from fogline.components.tracking import flat

    metrics = flat({"fog": {"ap50": dict.fromkeys([*names, "../x", "mAP@0.5", "कार", "a/"], 1)}}, "/")
    assert len(metrics) == len({*names, "../x", "mAP@0.5", "कार", "a/"})
    for name in metrics:
        _validate_metric_name(name)
