"""Child processes that cannot outlive their parent, however it ends."""

import os
import signal
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

PYTHON = (sys.executable, "-P", "-m")  # followed by a module

# A watcher in the child's process group waits for the end of a pipe that only the parent holds, which even `kill -9`
# closes. It then asks the whole group to stop, gives the child ten seconds, and kills what is left.
_WATCHED = """
exec 3<&0
(
  trap '' TERM
  read -r line <&3
  kill -TERM 0
  waited=0
  while [ $waited -lt 100 ] && kill -0 $$; do sleep 0.1; waited=$((waited + 1)); done
  kill -KILL 0
) >/dev/null 2>&1 &
exec "$@" 3<&- </dev/null
"""


@contextmanager
def tethered(*words: object, **options: Any) -> Iterator["subprocess.Popen[str]"]:
    """Run a command; `options` are Popen's. It ends, with its own children, when the block does."""
    command = ["/bin/sh", "-c", _WATCHED, "tether", *map(str, words)]
    with subprocess.Popen(command, stdin=subprocess.PIPE, process_group=0, text=True, **options) as child:
        try:
            yield child
        finally:
            cut(child)
            try:
                child.wait(15)
            except subprocess.TimeoutExpired:  # the watcher itself was killed
                os.killpg(child.pid, signal.SIGKILL)


def cut(child: "subprocess.Popen[str]") -> None:
    """Have a tethered child stopped, without waiting for it."""
    assert child.stdin
    child.stdin.close()
