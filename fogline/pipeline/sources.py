"""A digest of the code that a stage runs, so that an edit reruns the stages that it touches and no others."""

import ast
import hashlib
from functools import cache
from importlib.util import find_spec, resolve_name
from pathlib import Path

from ..files import atomic
from . import graph, layout
from .settings import Params

# These decide what runs and where it is logged, and never what comes out; params are dependencies of their own.
_PLUMBING = (
    "fogline.pipeline.graph",
    "fogline.pipeline.params",
    "fogline.pipeline.settings",
    "fogline.pipeline.environment",
    "fogline.components.resuming",
    "fogline.components.spreading",
    "fogline.components.tracking",
    "fogline.progress",
)


@cache
def _folder(package: str) -> Path:
    spec = find_spec(package)
    assert spec and spec.origin
    return Path(spec.origin).parent


def _file(module: str) -> Path:
    """Found without importing the module, which would load torch."""
    root = "fogline.components" if module.startswith("fogline.components.") else "fogline"
    return _folder(root).joinpath(*module.removeprefix(root).split(".")).with_suffix(".py")


@cache
def _read(module: str) -> tuple[bytes, frozenset[str]]:
    """A module's digest, which comments and layout do not change, and the modules of ours that it imports."""
    tree = ast.parse(_file(module).read_bytes())
    names = set()
    for node in ast.walk(tree):
        if isinstance(node, ast.ImportFrom) and (node.level or (node.module or "").startswith("fogline.")):
            base = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            names |= {base, *(f"{base}.{alias.name}" for alias in node.names)}
    ours = frozenset(name for name in names if name not in _PLUMBING and name != "fogline" and _file(name).is_file())
    return hashlib.sha256(ast.unparse(tree).encode()).digest(), ours


def modules_of(component: str) -> list[str]:
    found, waiting = set(), [f"fogline.components.{component}"]
    while waiting:
        module = waiting.pop()
        if module not in found:
            found.add(module)
            waiting += _read(module)[1]
    return sorted(found)


def digest(component: str) -> str:
    return hashlib.sha256(b"".join(_read(module)[0] for module in modules_of(component))).hexdigest() + "\n"


def write_digests(workspace: Path, params: Params) -> None:
    for component in graph.components(params):
        path = workspace / layout.code(component)
        if not path.is_file() or path.read_text() != digest(component):
            with atomic(path) as partial:
                partial.write_text(digest(component))
