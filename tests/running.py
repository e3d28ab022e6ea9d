"""Running fogline as a user does, on settings cut down to seconds."""

import os
import subprocess
import sys
from pathlib import Path

BIN = Path(sys.executable).parent
# No venv is activated, and nothing is downloaded.
ENVIRONMENT = {
    **{name: value for name, value in os.environ.items() if not name.startswith(("MLFLOW_", "PREFECT_", "VIRTUAL_"))},
    "PATH": os.defpath,
    "HF_HUB_OFFLINE": "1",
}
TINY = [
    "detector.backbone=test_resnet.r160_in1k",
    "detector.pretrained=false",
    "train.steps=[5, 5]",
    "train.batch=2",
    "train.crop=[96, 64]",
    "cyclegan.steps=[2, 2]",
    "source_haze.visibilities=[100]",
]


def sets(assignments):
    return [word for assignment in assignments for word in ("--set", assignment)]


def command(program, *arguments, cwd=None, fails=False):
    """Standard output, or for a command that `fails`, standard error."""
    done = subprocess.run(
        [BIN / program, *map(str, arguments)], cwd=cwd, env=ENVIRONMENT, capture_output=True, text=True, check=False
    )
    assert (done.returncode != 0) == fails, done.stdout + done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done.stderr if fails else done.stdout


def fogline(*arguments, **options):
    return command("fogline", *arguments, **options)
