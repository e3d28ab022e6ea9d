"""One training over several processes of this machine, with torchrun."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from torch import distributed

from fogline.errors import FoglineError
from fogline.hardware import Hardware
from fogline.pipeline.advice import killed_advice
from fogline.pipeline.environment import WARM_ADDRESS
from fogline.pipeline.settings import Compute
from fogline.tether import PYTHON, tethered

MEETING_PLACE = "FOGLINE_MEETING_PLACE"


def is_worker() -> bool:
    return MEETING_PLACE in os.environ


def launch(count: int, module: str, *arguments: str) -> None:
    """The workers meet through files and talk over loopback; torchrun's own store would listen on every interface."""
    loopback = "lo0" if sys.platform == "darwin" else "lo"
    with tempfile.TemporaryDirectory() as scratch:
        environment = {"GLOO_SOCKET_IFNAME": loopback, "NCCL_SOCKET_IFNAME": loopback, "OMP_NUM_THREADS": "1"}
        environment |= {name: value for name, value in os.environ.items() if name != WARM_ADDRESS}
        environment |= {MEETING_PLACE: Path(scratch, "workers").as_uri(), "TORCH_DISABLE_SHARE_RDZV_TCP_STORE": "1"}
        options = ["--nnodes=1", f"--nproc-per-node={count}", "--local-addr=127.0.0.1", f"--log-dir={scratch}"]
        options += ["--rdzv-backend=c10d", "--rdzv-conf=store_type=file", f"--rdzv-endpoint={scratch}/agent"]
        words = [*PYTHON, "torch.distributed.run", *options, "-m", module, *arguments]
        # torchrun reports a worker's failure with a long traceback of its own, so the workers speak on standard output.
        with tethered(*words, env=environment, stdout=2, stderr=subprocess.PIPE) as agent:
            assert agent.stderr
            report = agent.stderr.read()
            if agent.wait() and "(SIGKILL)" in report:
                raise FoglineError(killed_advice("train"))
            if agent.returncode:
                raise FoglineError(f"One of the training's processes failed. torchrun ends with:\n{report[-600:]}")


@contextmanager
def joined(compute: Compute) -> Iterator[Hardware]:
    """This process's hardware; a worker also joins the others."""
    hardware = Hardware.choose(compute.device, compute.precision)
    if not is_worker():
        yield hardware
        return
    os.dup2(1, 2)
    rank, count = int(os.environ["RANK"]), int(os.environ["WORLD_SIZE"])
    on_gpu = hardware.device.type == "cuda"
    if on_gpu:
        if count > torch.cuda.device_count():
            raise FoglineError(f"compute.processes is {count}, and each needs a GPU of its own. Lower it.")
        torch.cuda.set_device(rank)
        hardware = Hardware.choose(f"cuda:{rank}", compute.precision)
    distributed.init_process_group("nccl" if on_gpu else "gloo", os.environ[MEETING_PLACE], rank=rank, world_size=count)
    try:
        yield hardware
    finally:
        distributed.destroy_process_group()
