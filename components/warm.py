"""A process that imports the large libraries once for a whole run, and forks for each stage.

Those imports take longer than most stages do. DVC still runs every stage's command, which hands over its folder,
environment and output, and waits. Without this process, the command does the work itself.
"""

import json
import os
import signal
import socket
import sys
import threading
import time
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module

from fogline.pipeline.environment import WARM_ADDRESS

LIBRARIES = (
    "cv2",
    "pydantic",
    "ruamel.yaml",
    "timm",
    "dvc.repo",
    "mlflow.pyfunc",
    "mlflow.store.tracking.sqlalchemy_store",
    "mlflow.store.model_registry.sqlalchemy_store",
)
SECONDS_TO_TIDY_UP = 5


def stop_after(wait: Callable[[], object]) -> None:
    """Interrupt this process as Ctrl-C would, on SIGTERM or once `wait` returns."""

    def interrupt(*_: object) -> None:
        signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a second one would cut the tidying short
        raise KeyboardInterrupt

    def watch() -> None:
        with suppress(Exception):
            wait()
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(SECONDS_TO_TIDY_UP)
        os._exit(1)

    signal.signal(signal.SIGTERM, interrupt)
    threading.Thread(target=watch, daemon=True).start()


def delegate(arguments: list[str]) -> int | None:
    """The stage's exit status, or None if the warm process is not there to run it."""
    with socket.socket(socket.AF_UNIX) as connection:
        if connection.connect_ex(os.environ[WARM_ADDRESS]):
            return None
        socket.send_fds(connection, [b"."], [1, 2])
        connection.sendall(json.dumps([os.getcwd(), dict(os.environ), arguments]).encode() + b"\n")  # noqa: PTH109
        status = connection.recv(1)
    return status[0] if status else 128 + signal.SIGKILL


def _work(connection: socket.socket) -> int:
    _, outputs, _, _ = socket.recv_fds(connection, 1, 2)
    folder, environment, arguments = json.loads(connection.makefile("rb").readline())
    for number, output in enumerate(outputs, 1):
        os.dup2(output, number)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    stop_after(lambda: connection.recv(1))
    from .stage import run_stage

    return run_stage(*arguments)


def _serve(address: str) -> None:
    os.environ["JE_ARROW_MALLOC_CONF"] = "background_thread:false"  # pyarrow's thread would make a fork unsafe
    for name in LIBRARIES:
        import_module(name)
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with socket.create_server(address, family=socket.AF_UNIX) as server, suppress(KeyboardInterrupt):
        while True:
            with server.accept()[0] as connection:
                if os.fork() == 0:
                    server.close()
                    _answer(connection)
    with suppress(ChildProcessError):
        os.wait()  # for every stage to tidy up
    os._exit(0)  # unloading the libraries would take a second


def _answer(connection: socket.socket) -> None:
    status = 1
    try:
        status = _work(connection)
    except Exception:
        traceback.print_exc()
    finally:
        with suppress(OSError):
            sys.stdout.flush()
            connection.send(bytes([status]))
        os._exit(status)


if __name__ == "__main__":
    _serve(os.environ[WARM_ADDRESS])
