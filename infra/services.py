"""The services of `compose.yaml` as processes on 127.0.0.1, for a machine without Docker. Ctrl-C stops them all."""

import argparse
import os
import shutil
import signal
import subprocess
import sys
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from typing import Any

from credentials import FILE, credentials

from fogline.errors import FoglineError
from fogline.flows.servers import HOST, server
from fogline.pipeline.environment import configure_libraries
from fogline.tether import PYTHON, tethered

PORTS = {
    "postgres": 5432,
    "storage": 8333,
    "mlflow": 5000,
    "prefect": 4200,
    "master": 9333,
    "volume": 8080,
    "filer": 8888,
}


def make_databases(folder: Path, password: str, **options: Any) -> None:
    folder.mkdir(0o700)
    run = partial(subprocess.run, text=True, check=True, stdout=subprocess.DEVNULL, cwd=folder, **options)
    with NamedTemporaryFile("w") as secret:
        print(password, file=secret, flush=True)
        if options["user"]:
            for path in (folder, Path(secret.name)):
                shutil.chown(path, options["user"])
        run(["initdb", "--username=fogline", f"--pwfile={secret.name}", "--auth=scram-sha-256", "--encoding=UTF8", "."])
    run(["postgres", "--single", "-D", ".", "postgres"], input="create database mlflow\ncreate database prefect\n")


def serve(state: Path, secrets: dict[str, str], offset: int) -> None:
    port = {name: number + offset for name, number in PORTS.items()}
    database = f"fogline:{secrets['POSTGRES_PASSWORD']}@{HOST}:{port['postgres']}"
    addresses = {
        "PREFECT_API_URL": f"http://{HOST}:{port['prefect']}/api",
        "MLFLOW_TRACKING_URI": f"http://{HOST}:{port['mlflow']}",
        "AWS_ENDPOINT_URL": f"http://{HOST}:{port['storage']}",
    }
    os.environ.update(secrets | addresses, AWS_EC2_METADATA_DISABLED="true", PREFECT_HOME=str(state / "prefect"))
    user = None if os.geteuid() else "nobody"  # PostgreSQL refuses root
    (state / "storage").mkdir(parents=True, exist_ok=True)
    if not (state / "postgres").exists():
        make_databases(state / "postgres", secrets["POSTGRES_PASSWORD"], user=user)
    with ExitStack() as running:

        def start(name: str, *words: object, env: dict[str, str] | None = None, **options: Any) -> None:
            environment = os.environ | (env or {})
            running.enter_context(
                server(words, port[name], state / f"{name}.log", cwd=state, env=environment, **options)
            )

        start("postgres", "postgres", "-D", "postgres", "-h", HOST, "-p", port["postgres"], "-k", "", user=user)
        start(
            "storage", "weed", "server", "-dir=storage", "-s3", f"-ip={HOST}", f"-ip.bind={HOST}",
            "-master.telemetry=false", "-master.volumeSizeLimitMB=1024", "-volume.max=0",
            "-s3.port.iceberg=0", f"-s3.port={port['storage']}",
            *(f"-{name}.port={port[name]}" for name in ("master", "volume", "filer")),
        )  # fmt: skip
        subprocess.run([sys.executable, Path(__file__).with_name("bucket.py")], check=True)
        start(
            "mlflow", *PYTHON, "mlflow", "server", "--host", HOST, "--port", port["mlflow"], "--workers=1",
            "--artifacts-destination=s3://fogline/mlflow",
            env={
                "MLFLOW_BACKEND_STORE_URI": f"postgresql+psycopg2://{database}/mlflow",
                "MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false",
            },
        )  # fmt: skip
        start(
            "prefect", *PYTHON, "prefect", "server", "start", "--host", HOST, "--port", port["prefect"],
            env={"PREFECT_SERVER_DATABASE_CONNECTION_URL": f"postgresql+asyncpg://{database}/prefect"},
        )  # fmt: skip
        os.environ["FOGLINE_WORKER_FOLDER"] = str(state / "worker")
        worker = [*PYTHON, "prefect", "worker", "start", "--pool=fogline", "--type=process", "--limit=1"]
        running.enter_context(tethered(*worker, cwd=state))
        print("export", *(f"{name}={value}" for name, value in addresses.items()), flush=True)
        os.wait()
        raise FoglineError(f"A service has stopped. The logs are in {state}.")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--state", type=Path, default=FILE.with_name("state"), help="where the data are kept")
    parser.add_argument("--credentials", type=Path, default=FILE)
    parser.add_argument("--port-offset", type=int, default=0, help="added to every port")
    given = parser.parse_args()
    if lacking := [name for name in ("initdb", "postgres", "weed") if not shutil.which(name)]:
        sys.exit(f"error: {', '.join(lacking)} must be on PATH. conda-forge has them as postgresql and seaweedfs.")
    configure_libraries()
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        with suppress(KeyboardInterrupt):
            serve(given.state.resolve(), credentials(given.credentials), given.port_offset)
    except FoglineError as error:
        sys.exit(f"error: {error}")


if __name__ == "__main__":
    main()
