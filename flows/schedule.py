"""Runs on a schedule, as a Prefect deployment that this process serves."""

import os
import sys
import zlib
from pathlib import Path

from fogline.errors import FoglineError
from fogline.tether import PYTHON, tethered

from .servers import prefect_environment, prefect_server
from .workspace import configure


def schedule(workspace: Path, cron: str, timezone: str, port: int) -> None:
    """Until interrupted, which also pauses the schedule."""
    configure(workspace, [])
    os.environ.update(prefect_environment(workspace))  # Prefect reads it at import
    from prefect.client.schemas.schedules import CronSchedule

    try:
        CronSchedule(cron=cron, timezone=timezone)
    except ValueError:
        raise FoglineError(
            f"--cron {cron!r} in --timezone {timezone!r} is no schedule. "
            "Give five fields and a zone's name, as in --cron '0 2 * * *' --timezone Europe/Paris."
        ) from None
    with prefect_server(workspace, port) as api:
        print(f"Scheduled at {cron} ({timezone}). Runs: {api.removesuffix('/api')}/runs. Ctrl-C stops.", flush=True)
        environment = os.environ | {"PREFECT_API_URL": api}
        with tethered(*PYTHON, __name__, workspace.resolve(), cron, timezone, env=environment):
            os.wait()
    raise FoglineError("The schedule has stopped, since its server or its runner did.")


def _serve(workspace: str, cron: str, timezone: str) -> None:
    from prefect.schedules import Cron
    from prefect.types.entrypoint import EntrypointType

    from .flow import scheduled

    scheduled.serve(
        # Workspaces of one name in different places must not take each other's deployment.
        f"{Path(workspace).name.translate(str.maketrans('%&><', '----'))}-{zlib.crc32(os.fsencode(workspace)):08x}",
        schedule=Cron(cron, timezone=timezone),
        parameters={"workspace": workspace},
        entrypoint_type=EntrypointType.MODULE_PATH,
        print_starting_message=False,
    )


if __name__ == "__main__":
    _serve(*sys.argv[1:])
