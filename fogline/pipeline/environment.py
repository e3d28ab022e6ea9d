"""What the tools must find in the environment before they are imported."""

import os
from pathlib import Path

from . import layout

FLOW_RUN = "FOGLINE_FLOW_RUN"  # the name of the Prefect run that a stage is part of
WARM_ADDRESS = "FOGLINE_WARM_ADDRESS"  # the socket of `components.warm`

# glibc hands each large tensor back to the kernel, and a training step then spends a tenth of its time on page faults.
# Huge pages, which it asks for only when told to, save about another tenth.
ALLOCATOR = {
    "MALLOC_TRIM_THRESHOLD_": str(1 << 30),
    "MALLOC_MMAP_THRESHOLD_": str(1 << 28),
    "GLIBC_TUNABLES": "glibc.malloc.hugetlb=1",
}
# By default OpenMP's idle threads spin 300 times as long, and another job on the machine slows a step up to fortyfold.
WAITING = {"GOMP_SPINCOUNT": "1000"}
QUIET = {
    "DO_NOT_TRACK": "1",
    "DVC_NO_ANALYTICS": "1",
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_UPDATE_CHECK": "1",
    "MLFLOW_DISABLE_TELEMETRY": "true",
    "MLFLOW_MODEL_CATALOG_URI": "",
    "MLFLOW_ENABLE_ARTIFACTS_PROGRESS_BAR": "false",
    "MLFLOW_LOGGING_LEVEL": "ERROR",
    "MLFLOW_SUPPRESS_PRINTING_URL_TO_STDOUT": "true",
    # By default a call to a server that is down holds up the training for minutes.
    "MLFLOW_HTTP_REQUEST_MAX_RETRIES": "1",
    "MLFLOW_HTTP_REQUEST_TIMEOUT": "30",
    "PREFECT_CLOUD_ENABLE_ORCHESTRATION_TELEMETRY": "false",
    "PREFECT_SERVER_ANALYTICS_ENABLED": "false",
    "PREFECT_SERVER_UI_SHOW_PROMOTIONAL_CONTENT": "false",
    "PREFECT_TELEMETRY_ENABLE_RESOURCE_METRICS": "false",
}


def configure_libraries() -> None:
    """Switch off telemetry and long spinning, except where the user has set otherwise."""
    for name, value in (QUIET | WAITING).items():
        os.environ.setdefault(name, value)


def tracking_uri(workspace: Path) -> str:
    return os.environ.get("MLFLOW_TRACKING_URI") or f"sqlite:///{workspace.resolve() / layout.MLFLOW_DATABASE}"
