"""Running stages through DVC on this machine."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from itertools import cycle, islice
from pathlib import Path

from fogline.errors import FoglineError
from fogline.parallel import cores
from fogline.pipeline.advice import killed_advice
from fogline.pipeline.environment import ALLOCATOR, FLOW_RUN, WARM_ADDRESS
from fogline.pipeline.graph import LAUNCHER
from fogline.pipeline.settings import Compute
from fogline.tether import PYTHON, cut, tethered

Slot = Mapping[str, str]  # the environment that gives a stage its share of the machine
Tell = Callable[[str], None]

POOL_SLOTS = 8
KILLED = re.compile(rf"{re.escape(LAUNCHER.as_posix())} (\w+).*exited with (137|-9)")


def slots(compute: Compute) -> list[Slot]:
    """One for each stage that may run at once."""
    if compute.work_pool:
        return [{}] * (compute.side_by_side or POOL_SLOTS)
    gpus, each = _gpus() if compute.device in ("auto", "cuda") else [], compute.processes
    places: list[dict[str, str]] = [{}]
    if len(gpus) >= each:
        groups = [gpus[first : first + each] for first in range(0, len(gpus) - each + 1, each)]
        places = [{"CUDA_VISIBLE_DEVICES": ",".join(group)} for group in groups]
    count = compute.side_by_side or len(places)
    threads = {"OMP_NUM_THREADS": str(max(1, cores() // count))} if count > 1 else {}
    return [place | threads for place in islice(cycle(places), count)]


def _gpus() -> list[str]:
    """Asked of the driver, since torch takes seconds to import."""
    if "CUDA_VISIBLE_DEVICES" in os.environ:
        return [name for name in os.environ["CUDA_VISIBLE_DEVICES"].split(",") if name not in ("", "-1")]
    if not shutil.which("nvidia-smi"):
        return []
    query = ["nvidia-smi", "--query-gpu=uuid", "--format=csv,noheader"]
    return re.findall(r"^GPU-\S+", subprocess.run(query, capture_output=True, text=True).stdout, re.MULTILINE)


class Runner:
    """Threads may share one."""

    def __init__(self, workspace: Path, flow_run: str):
        self.workspace = workspace
        self.environment = ALLOCATOR | os.environ | {FLOW_RUN: flow_run}
        self.stopped = False
        self._running: set[subprocess.Popen[str]] = set()

    @contextmanager
    def started(self, slot: Slot) -> Iterator[None]:
        """Keep the libraries warm for stages in slots like this one. No stage outlasts the block."""
        with ExitStack() as stack:
            if sys.platform == "linux":  # elsewhere, system libraries do not survive a fork
                self.environment[WARM_ADDRESS] = f"{stack.enter_context(tempfile.TemporaryDirectory())}/warm"
                stack.enter_context(tethered(*PYTHON, "fogline.components.warm", env=self.environment | dict(slot)))
            try:
                yield
            finally:
                self.stopped = True
                for child in list(self._running):
                    cut(child)

    def reproduce(self, stage: str, slot: Slot, tell: Tell, *options: str) -> None:
        """DVC skips the stage, restores it from its cache or runs it."""
        try:
            self.dvc("repro", "--single-item", *options, stage, slot=slot, tell=tell)
        except FoglineError as error:
            raise FoglineError(f"The stage {stage} failed; those before it are kept. {error}") from None

    def dvc(self, *arguments: str, slot: Slot | None = None, tell: Tell = print) -> str:
        """Gives DVC's standard output. What a stage says goes to `tell`, and its error into ours."""
        with ExitStack() as stack:
            output = stack.enter_context(tempfile.TemporaryFile("w+"))
            environment = self.environment | dict(slot or {})
            # Without --wait-for-lock, a finished stage can fail to be recorded, and would be run again.
            child = stack.enter_context(
                tethered(
                    *PYTHON, "dvc", "--wait-for-lock", *arguments, cwd=self.workspace, env=environment,
                    stdout=output, stderr=subprocess.PIPE, errors="replace",
                )
            )  # fmt: skip
            self._running.add(child)
            stack.callback(self._running.discard, child)
            if self.stopped:
                cut(child)
            assert child.stderr
            complaint = ""
            for line in child.stderr:
                if complaint or line.lower().startswith("error: "):
                    complaint += line
                elif line.strip() and not line.startswith("WARNING: "):  # DVC's, of a killed run's stale claims
                    tell(line.rstrip())
            if child.wait():
                raise FoglineError(_cause(complaint))
            output.seek(0)
            return output.read()


def _cause(complaint: str) -> str:
    if killed := KILLED.search(complaint):
        return killed_advice(killed[1])
    # After a stage's own message, DVC adds only that its command failed.
    first = re.split(r"^(?:error: |ERROR: |Traceback )", complaint, flags=re.MULTILINE)[1:2]
    return "".join(first).strip() or "DVC was stopped."
