"""Runs one stage in the workspace that is the current folder: `python -m fogline.components train baseline`."""

import os
import sys
import threading
import time
from importlib import import_module
from pathlib import Path

import psutil

from fogline.errors import FoglineError
from fogline.pipeline.environment import switch_off_telemetry
from fogline.pipeline.params import load_params


def _end_with_starters() -> None:
    """A stage that outlived a killed DVC would write its outputs beside the next run's."""
    starters = []
    for parent in psutil.Process().parents():
        starters.append(parent)
        if any(Path(word).name == "dvc" for word in parent.cmdline()[:4]):
            break
    else:
        return
    if flow := os.environ.get("FOGLINE_FLOW_PID"):
        starters.append(psutil.Process(int(flow)))

    def watch() -> None:
        try:
            while all(each.is_running() and each.status() != psutil.STATUS_ZOMBIE for each in starters):
                time.sleep(0.5)
        finally:
            os._exit(1)

    threading.Thread(target=watch, daemon=True).start()


def main(component: str, *arguments: str) -> None:
    switch_off_telemetry()
    _end_with_starters()
    try:
        params = load_params(Path())
        import_module(f"{__package__}.{component}").run(params, *arguments)
        # DVC records the params that it finds afterwards, so it would file this result under the wrong ones.
        if load_params(Path()) != params:
            raise FoglineError("params.yaml was edited while this stage ran, so its result is dropped. Run again.")
    except FoglineError as error:
        sys.exit(f"error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main(*sys.argv[1:])
