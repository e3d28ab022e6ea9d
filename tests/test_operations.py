"""Unattended operation, against real servers and processes on 127.0.0.1."""

import base64
import json
import os
import random
import re
import signal
import subprocess
import time
from contextlib import ExitStack, suppress
from functools import partial

import httpx
import psutil
import pytest
from running import (
    BIN,
    FEW_SCENES,
    TINY,
    command,
    fogline,
    free_port,
    git,
    mlflow_client,
    running_in,
    sets,
    started,
    trainings,
    until,
)  # fmt: skip

from fogline.data.demo import write_demo
from fogline.flows.servers import listens, mlflow_server, prefect_server
from fogline.pipeline.environment import FLOW_RUN

pytestmark = pytest.mark.slow

LONG = ["train.steps=[150, 150]", "compute.checkpoint_seconds=0"]
STAGE = re.compile(r"^\[\d+/\d+\] (\S+)", re.MULTILINE)


def make(folder, *assignments, options=()):
    usual = [*TINY, *([] if options else [FEW_SCENES]), "source_haze.visibilities=[]", "compare=[baseline]"]
    fogline("init", folder, *options, *sets([*usual, *assignments]))
    return folder


def weights(workspace):
    return {path.parent.name: path.read_bytes() for path in workspace.glob("models/*/model.safetensors")}


def has_checkpoint(workspace, name="*"):
    return list(workspace.glob(f".fogline/unfinished/{name}/*/checkpoint.safetensors"))


def test_a_run_killed_at_twenty_random_moments_ends_as_the_unbroken_one(tmp_path):
    settings = [*LONG, "cyclegan.steps=[150, 150]", "cyclegan.batch=1", "compare=[baseline, progressive, fogline]"]
    unbroken, broken = make(tmp_path / "unbroken", *settings), make(tmp_path / "broken", *settings)
    stages, rng, said = STAGE.findall(fogline("run", unbroken)), random.Random(0), ""
    # Moments are counted in stages, so that they cover the whole run on a machine of any speed. At -1 Prefect starts.
    trains = {number for number, name in enumerate(stages) if name.startswith(("train-", "adapt-", "cyclegan"))}
    moments = sorted([-1, *trains, *rng.choices(range(len(stages) - 2), k=19 - len(trains))])

    def has_come(moment, log):
        reached = max(map(stages.index, STAGE.findall(log.read_text())), default=-1)
        is_early = moment in trains and not has_checkpoint(broken, re.sub("^(train|adapt)-", "", stages[moment]))
        return reached > moment or (reached == moment and not is_early)

    for moment in moments:
        with started("fogline", "run", broken, cwd=tmp_path) as run:
            until(partial(has_come, moment, run.log))
            time.sleep(rng.uniform(0, 2))
            assert run.poll() is None, run.log.read_text()
            with suppress(psutil.NoSuchProcess):
                tree = [psutil.Process(run.pid), *psutil.Process(run.pid).children(recursive=True)]
                rng.choice([process for process in tree if process.name() != "sh"]).kill()
            with suppress(subprocess.TimeoutExpired):
                run.wait(2)
            run.send_signal(signal.SIGINT)  # where the run can do without what was killed
        until(lambda: not running_in(tmp_path), 30)
        said += run.log.read_text()
    assert "resuming at" in said + fogline("run", broken)
    assert (broken / "reports/metrics.json").read_text() == (unbroken / "reports/metrics.json").read_text()
    assert weights(broken) == weights(unbroken)
    finished = [run.info.run_name for run in trainings(mlflow_client(broken)) if run.info.status == "FINISHED"]
    assert sorted(finished) == sorted(run.info.run_name for run in trainings(mlflow_client(unbroken)))


def test_a_run_ends_soon_after_its_prefect_server(tmp_path):
    workspace = make(tmp_path / "ws")
    with started("fogline", "run", workspace, cwd=tmp_path) as run:
        until(lambda: "[2/" in run.log.read_text())
        (flow,) = psutil.Process(run.pid).children()
        next(child for child in flow.children() if "uvicorn" in child.cmdline()).kill()
        assert run.wait(60)
    assert "server was stopped" in run.log.read_text() and "Traceback" not in run.log.read_text()
    until(lambda: not running_in(tmp_path), 30)


def test_a_killed_dvc_resumes_in_the_same_run_and_new_settings_start_afresh(tmp_path):
    workspace = make(tmp_path / "ws", *LONG, "train.steps=[300, 300]")

    def break_off():
        old = has_checkpoint(workspace)
        with started("dvc", "repro", cwd=workspace) as dvc:
            until(lambda: has_checkpoint(workspace) not in ([], old))
            dvc.kill()
        until(lambda: not running_in(tmp_path), 10)
        assert len(has_checkpoint(workspace)) == 1

    break_off()
    fogline("plan", workspace, "--set", "seed=1")
    break_off()
    assert "resuming at" in fogline("run", workspace)
    client = mlflow_client(workspace)
    dropped, resumed = trainings(client)
    assert (dropped.info.status, resumed.info.status) == ("KILLED", "FINISHED")
    assert [point.step for point in client.get_metric_history(resumed.info.run_id, "loss")] == list(range(25, 301, 25))

    git("add", ".", cwd=workspace)
    git("commit", "-m", "Results", cwd=workspace)
    who = {f"GIT_{role}_{part}": "test" for role in ("AUTHOR", "COMMITTER") for part in ("NAME", "EMAIL")}
    command("dvc", "exp", "run", "-S", "train.steps=[7,7]", "--name", "short", cwd=workspace, env=who)
    assert trainings(client)[-1].data.params["train.steps"] == "[7, 7]"
    assert "short" in command("dvc", "exp", "list", cwd=workspace)


def test_a_full_disk_stops_the_run_and_the_next_one_finishes(tmp_path):
    disk = tmp_path / "disk"
    disk.mkdir()
    if subprocess.run(["mount", "-t", "tmpfs", "-o", "size=400m", "tmpfs", disk], check=False).returncode:
        pytest.skip("a small file system cannot be mounted here")
    try:
        workspace = make(disk / "ws", *LONG, "train.steps=[300, 300]")
        with started("fogline", "run", workspace, cwd=tmp_path) as run:
            until(lambda: has_checkpoint(workspace))
            with suppress(OSError):
                (disk / "ballast").write_bytes(bytes(400 << 20))
            assert run.wait(300)
        assert "The disk is full" in run.log.read_text()
        until(lambda: not running_in(tmp_path), 30)
        assert not weights(workspace)
        (disk / "ballast").unlink()
        assert "resuming at" in fogline("run", workspace)
    finally:
        subprocess.run(["umount", "--lazy", disk], check=True)


def test_an_outage_of_mlflow_loses_no_training_and_its_model_is_served(tmp_path, monkeypatch):
    monkeypatch.delenv("MLFLOW_TRACKING_URI", raising=False)  # an earlier test's client leaves its own there
    workspace, store = make(tmp_path / "ws", *LONG), make(tmp_path / "store")
    port = free_port()
    env = {"MLFLOW_TRACKING_URI": f"http://127.0.0.1:{port}"}
    with ExitStack() as stack:
        with mlflow_server(store, port):
            run = stack.enter_context(started("fogline", "run", workspace, cwd=tmp_path, env=env))
            until(lambda: has_checkpoint(workspace))
        assert run.wait(300)
    assert all(words in run.log.read_text() for words in ("MLflow cannot be reached", "Model to use"))
    with mlflow_server(store, port) as uri:
        assert "[1/1] publish" in fogline("run", workspace, env=env)
        (only,) = trainings(client := mlflow_client(uri))
        assert len(client.get_metric_history(only.info.run_id, "loss")) == 6
        assert not (workspace / "mlflow.db").exists()
        port, env["PATH"] = free_port(), f"{BIN}:{os.defpath}"
        serve = ["models", "serve", "-m", "models:/fogline/1", "--port", port, "--env-manager", "local"]
        with started("mlflow", *serve, cwd=tmp_path, env=env) as server:
            until(lambda: listens(port) or server.poll())
            photo = base64.b64encode((workspace / "scenes/fog/00000.jpg").read_bytes()).decode()
            answer = httpx.post(f"http://127.0.0.1:{port}/invocations", json={"inputs": [photo] * 2}, timeout=120)
            for child in psutil.Process(server.pid).children(recursive=True):
                child.terminate()
    assert len(answer.raise_for_status().json()["predictions"]) == 2


def test_ui_leads_to_the_runs_and_ends_with_its_servers(tmp_path):
    workspace, ports = make(tmp_path / "ws"), (free_port(), free_port())
    mlflow_client(workspace).create_experiment("fogline")
    with started("fogline", "ui", workspace, "--mlflow-port", ports[0], "--prefect-port", ports[1], cwd=tmp_path) as ui:
        until(lambda: "Prefect: " in ui.log.read_text() or ui.poll())
        assert f"127.0.0.1:{ports[0]}/#/experiments/1/runs" in ui.log.read_text()
        assert all(httpx.get(f"http://127.0.0.1:{port}").is_success for port in ports)
    until(lambda: not running_in(tmp_path), 30)


def test_a_schedule_trains_only_what_new_images_touch_and_can_be_cancelled(tmp_path):
    write_demo(tmp_path / "fleet", 0, source=20, target=7, test=4)
    late = (tmp_path / "fleet/fog/00006.jpg").rename(tmp_path / "late.jpg")
    options = ["--profile", "demo", "--source", tmp_path / "fleet/clear", "--target", tmp_path / "fleet/fog"]
    settings = [*LONG, "train.steps=[25, 25]", "compare=[baseline, direct]", "methods.direct.length=8"]
    workspace, port = make(tmp_path / "ws", *settings, options=options), free_port()
    assert "is no schedule" in fogline("schedule", workspace, "--cron", "nightly", fails=True)

    def runs(*names):
        found = api.post("/flow_runs/filter", json={"sort": "START_TIME_ASC"}).json()
        return [run for run in found if run["state_name"] in names]

    def stages():
        with suppress(psutil.Error):
            return [each for each in running_in(workspace) if FLOW_RUN in each.environ()]
        return True  # one was just ending

    arguments = ["schedule", workspace, "--cron", "* * * * *", "--prefect-port", port]
    env = {"PREFECT_RUNNER_POLL_FREQUENCY": "2"}
    with (
        started("fogline", *arguments, cwd=tmp_path, env=env) as schedule,
        httpx.Client(base_url=f"http://127.0.0.1:{port}/api", timeout=60) as api,
    ):
        until(lambda: has_checkpoint(workspace, "direct"), 600)
        assert stages() and "is held by" in fogline("run", workspace, fails=True)
        first = runs("Running")[0]["id"]
        api.post(f"/flow_runs/{first}/set_state", json={"state": {"type": "CANCELLING"}}).raise_for_status()
        until(lambda: first in [run["id"] for run in runs("Cancelled")] and not stages(), 60)
        assert "direct" not in weights(workspace)
        until(lambda: len(runs("Completed")) == 2, 600)
        assert all(words in schedule.log.read_text() for words in ("direct: resuming at", "Everything is up to date"))
        assert len(api.post("/artifacts/filter").json()) == 2
        late.rename(tmp_path / "fleet/fog/late.jpg")
        until(lambda: len(runs("Completed")) == 3, 600)
    until(lambda: not running_in(tmp_path), 30)
    assert [run.info.run_name for run in trainings(mlflow_client(workspace))] == ["baseline", "direct", "direct"]


def test_stages_run_side_by_side_and_one_training_spreads_over_two_processes(tmp_path):
    settings = [*LONG, "train.steps=[75, 75]", "compare=[baseline, synt]", "compute.side_by_side=2"]
    workspace = make(tmp_path / "ws", *settings, "methods.baseline.length=3")
    fogline("run", workspace)
    baseline, synt = sorted(trainings(mlflow_client(workspace)), key=lambda run: run.info.run_name)
    assert baseline.info.start_time < synt.info.end_time and synt.info.start_time < baseline.info.end_time

    fogline("plan", workspace, *sets(["compute.processes=2", "compare=[baseline]", "seed=1"]))
    with started("fogline", "run", workspace, cwd=tmp_path) as run:
        until(lambda: has_checkpoint(workspace))
        workers = [each for each in running_in(workspace) if "LOCAL_RANK" in each.environ()]
        assert len(workers) == 2
        assert {link.laddr.ip for each in running_in(tmp_path) for link in each.net_connections()} == {"127.0.0.1"}
        workers[1].kill()
        assert run.wait(120)
    assert "Lower train.batch" in run.log.read_text()
    until(lambda: not running_in(tmp_path), 30)
    assert "resuming at" in fogline("run", workspace)


def test_two_workers_in_their_own_folders_train_for_a_work_pool(tmp_path):
    workspace = make(tmp_path / "ws", "compare=[baseline, synt]", "compute.work_pool=gpus")
    command("dvc", "remote", "add", "--default", "team", tmp_path / "remote", cwd=workspace)
    with prefect_server(workspace, free_port()) as api, ExitStack() as stack:
        env = {"PREFECT_API_URL": api, "PREFECT_HOME": str(tmp_path / "prefect"), "PREFECT_WORKER_QUERY_SECONDS": "2"}
        command("prefect", "work-pool", "create", "gpus", "--type", "process", env=env)
        for name in ("one", "two"):
            (tmp_path / name).mkdir()
            own = env | {"FOGLINE_WORKER_FOLDER": str(tmp_path / name)}
            stack.enter_context(
                started("prefect", "worker", "start", "--pool", "gpus", "--limit", 1, cwd=tmp_path / name, env=own)
            )
        assert "train-synt goes to the work pool" in fogline("run", workspace, env=env)
        logs = "".join(path.read_text() for path in tmp_path.glob("*/prefect-*.log"))
    assert all((tmp_path / name / "cache").is_dir() for name in ("one", "two")), logs
    assert not (workspace / ".fogline/unfinished").exists()  # nothing was trained here
    assert list(json.loads((workspace / "reports/metrics.json").read_text())) == ["baseline", "synt"]
    assert len(trainings(mlflow_client(workspace))) == 2
