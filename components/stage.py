"""What surrounds every stage: its inputs must hold still, and a failure is explained."""

import re
import sys
from collections.abc import Sequence
from contextlib import redirect_stdout
from importlib import import_module
from pathlib import Path

from fogline.errors import FoglineError
from fogline.images import find_files
from fogline.pipeline import graph
from fogline.pipeline.advice import memory_advice
from fogline.pipeline.environment import configure_libraries
from fogline.pipeline.params import load_params

OUT_OF_MEMORY = re.compile(r"out of memory|(can't|cannot|unable to|failed to) allocate|bad_alloc", re.IGNORECASE)
DISK_FULL = re.compile(r"no space left|disk is full|quota exceeded", re.IGNORECASE)


def run_stage(component: str, *arguments: str) -> int:
    """The exit status. All that a stage says goes to standard error, since standard output is DVC's."""
    configure_libraries()
    try:
        with redirect_stdout(sys.stderr):
            _run_on_still_inputs(component, arguments)
    except FoglineError as error:
        message = str(error)
    except Exception as error:
        if isinstance(error, MemoryError) or OUT_OF_MEMORY.search(str(error)):
            message = f"{component} ran out of memory. {memory_advice(component)}"
        elif DISK_FULL.search(str(error)):
            message = f"The disk is full ({error}). Free some space, for example with `dvc gc -w`, and run again."
        else:
            raise
    else:
        return 0
    print(f"error: {message}", file=sys.stderr)
    return 1


def _run_on_still_inputs(component: str, arguments: Sequence[str]) -> None:
    """DVC records the params and inputs that it finds afterwards, so it would file a result under the wrong ones."""
    params = load_params(Path())
    stage = graph.stage_of(params, component, *arguments)
    before = {dep: _stamp(Path(dep)) for dep in stage.deps} if stage else {}
    import_module(f"{__package__}.{component}").run(params, *arguments)
    edited = [dep for dep, stamp in before.items() if _stamp(Path(dep)) != stamp]
    if edited or load_params(Path()) != params:
        what = edited[0] if edited else "params.yaml"
        raise FoglineError(f"{what} was edited while this stage ran, so its result is dropped. Run again.")


def _stamp(path: Path) -> int:
    files = find_files(path) if path.is_dir() else [path]
    statuses = ((file, file.stat()) for file in files if file.exists())
    return hash(tuple((file, status.st_size, status.st_mtime_ns) for file, status in statuses))
