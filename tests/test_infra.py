import json
import os
import shutil
import tempfile
from importlib.util import find_spec
from pathlib import Path

import httpx
import pytest
from ruamel.yaml import YAML
from running import FEW_SCENES, TINY, command, fogline, mlflow_client, running_in, sets, started, trainings, until

INFRA = Path(__file__).parents[1] / "infra"


def test_compose_publishes_on_loopback_only_and_has_no_default_password():
    services = YAML().load(INFRA / "compose.yaml")["services"]
    ports = [port for service in services.values() for port in service.get("ports", [])]
    assert len(ports) == 3 and all(port.startswith("127.0.0.1:") for port in ports)
    settings = [pair for service in services.values() for pair in service.get("environment", {}).items()]
    secrets = [value for name, value in settings if "PASSWORD" in name or "KEY" in name]
    assert secrets and all(value.startswith("${") and ":?" in value for value in secrets)


def test_prefect_accepts_the_kubernetes_template_which_asks_for_a_gpu():
    from prefect.server.schemas.actions import WorkPoolCreate
    from prefect.utilities.templating import apply_values

    template = json.loads((INFRA / "kubernetes-work-pool.json").read_text())
    WorkPoolCreate(name="gpus", type="kubernetes", base_job_template=template)
    defaults = {name: each.get("default", "") for name, each in template["variables"]["properties"].items()}
    job = apply_values(template["job_configuration"], defaults)["job_manifest"]
    assert job["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] == 1


@pytest.mark.slow
@pytest.mark.skipif(
    not (shutil.which("weed") and shutil.which("initdb") and find_spec("dvc_s3")),
    reason="needs what `make services` does",
)
def test_a_run_uses_the_local_services(tmp_path):
    with tempfile.TemporaryDirectory() as name:
        state = Path(name)
        state.chmod(0o755)  # as root, PostgreSQL runs as another user
        options = ["--state", state, "--credentials", tmp_path / "env", "--port-offset", 20_000]
        with started(
            "python", INFRA / "services.py", *options, cwd=tmp_path, env={"PATH": os.environ["PATH"]}
        ) as services:
            until(lambda: "export" in services.log.read_text() or services.poll())
            assert services.poll() is None, services.log.read_text()
            pairs = services.log.read_text().split("export")[1].split()[:3] + (tmp_path / "env").read_text().split()
            env = dict(pair.split("=") for pair in pairs) | {"AWS_EC2_METADATA_DISABLED": "true"}
            env["PREFECT_HOME"] = str(tmp_path / "prefect")
            settings = [*TINY, FEW_SCENES, "compare=[baseline]", "compute.work_pool=fogline"]
            fogline("init", tmp_path / "ws", *sets(settings))
            command("dvc", "remote", "add", "--default", "team", "s3://fogline/dvc", cwd=tmp_path / "ws")
            until(lambda: "started" in services.log.read_text())
            assert "train-baseline goes to the work pool" in fogline("run", tmp_path / "ws", env=env)
            assert len(trainings(mlflow_client(env["MLFLOW_TRACKING_URI"]))) == 1
            photos = tmp_path / "ws/scenes/fog"
            fogline("predict", "models:/fogline/1", photos, "--out", tmp_path / "found.json", env=env)
            listening = [
                link for each in running_in(state) for link in each.net_connections() if link.status == "LISTEN"
            ]
            assert {link.laddr.ip for link in listening} == {"127.0.0.1"}
            assert "AccessDenied" in httpx.get(f"{env['AWS_ENDPOINT_URL']}/fogline").text
        until(lambda: not running_in(state), 60)
