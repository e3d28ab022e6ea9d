"""Reading, checking and writing `params.yaml`."""

import difflib
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails
from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedMap, CommentedSeq
from ruamel.yaml.error import YAMLError
from ruamel.yaml.events import AliasEvent

from ..errors import FoglineError
from ..files import atomic
from . import methods
from .settings import CYCLEGAN, LABELLER, RESERVED_SETS, Input, Method, Params

FILE = "params.yaml"
MOST_BYTES = 1 << 20


def _yaml() -> YAML:
    # ruamel reads YAML 1.2, as DVC does; PyYAML would take 1e-4 for a string.
    yaml = YAML()
    yaml.width = 4096
    yaml.representer.ignore_aliases = lambda _: True
    yaml.representer.add_representer(type(None), lambda out, _: out.represent_scalar("tag:yaml.org,2002:null", "null"))
    return yaml


def parse_yaml(text: str | bytes, where: object) -> Any:
    try:
        if len(text) > MOST_BYTES or any(isinstance(event, AliasEvent) for event in _yaml().parse(text)):
            raise FoglineError(f"{where} is over 1 MB or uses YAML aliases. Write each value out.")
        return _yaml().load(text)
    except (YAMLError, RecursionError) as error:
        raise FoglineError(f"{where} is not valid YAML: {error}") from None


def write_yaml(path: Path, tree: Any) -> None:
    with atomic(path) as partial:
        _yaml().dump(tree, partial)


def read_tree(workspace: Path) -> Any:
    """`params.yaml` with its comments."""
    if not (workspace / FILE).is_file():
        raise FoglineError(f"{workspace.resolve()} is not a workspace: it has no {FILE}. Make one with `fogline init`.")
    return parse_yaml((workspace / FILE).read_bytes(), workspace / FILE)


def load_params(workspace: Path) -> Params:
    return validated(read_tree(workspace))


def validated(tree: Any) -> Params:
    try:
        params = Params.model_validate(tree)
    except ValidationError as error:
        problems = [_explained(details) for details in error.errors()]
    else:
        problems = list(_method_problems(params)) or list(_data_problems(params))
    if problems:
        raise FoglineError("\n".join(["These settings cannot be used:", *(f"  {line}" for line in problems)]))
    return params


def assign(tree: Any, assignments: Sequence[str]) -> None:
    """Apply the command line's `KEY=VALUE` options, in place."""
    for assignment in assignments:
        key, equals, text = assignment.partition("=")
        if not equals:
            raise FoglineError(f"--set {assignment} has no value. Write KEY=VALUE, as in seed=1.")
        *groups, last = key.strip().split(".")
        node = tree
        for group in groups:
            if not isinstance(node.get(group), dict):
                node[group] = {"path": node[group]} if isinstance(node.get(group), str) else {}
            node = node[group]
        node[last] = parse_yaml(text, f"--set {key}")


def commented(value: Any) -> Any:
    """Settings as YAML nodes, each with its description. Entries that repeat show only what is particular to them."""
    if isinstance(value, Method | Input):
        return commented(value.model_dump(exclude_defaults=True))
    if isinstance(value, BaseModel):
        node = CommentedMap({name: commented(each) for name, each in value})
        for name, field in type(value).model_fields.items():
            if field.description:
                node.yaml_add_eol_comment(field.description, name, column=0 if node[name] == {} else 34)
        return node
    if isinstance(value, dict):
        return CommentedMap({key: commented(each) for key, each in value.items()})
    if isinstance(value, list | tuple):
        row = CommentedSeq(value)
        row.fa.set_flow_style()
        return row
    return value


def group_of(annotation: Any) -> type[BaseModel] | None:
    """The group of settings inside a field's type."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return annotation
    return next(filter(None, map(group_of, get_args(annotation))), None)


def _suggestion(name: str, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(name, known, 1)
    return f"Did you mean {close[0]}?" if close else f"Choose from: {', '.join(known)}."


def _explained(details: ErrorDetails) -> str:
    place = [str(part) for part in details["loc"] if part != "[key]"]
    where = ".".join(place) or FILE
    if details["type"] == "extra_forbidden":
        group: type[BaseModel] = Params
        for part in place[:-1]:
            if part in group.model_fields:
                group = group_of(group.model_fields[part].annotation) or group
        return f"{where}: there is no such setting. {_suggestion(place[-1], list(group.model_fields))}"
    if details["type"] == "string_pattern_mismatch" and place != ["compute", "device"]:
        return f"{where}: {details['input']!r} cannot be a name. Use up to 60 letters, digits, '-' and '_'."
    given = "" if isinstance(details["input"], dict) else f" (it is {str(details['input'])[:80]})"
    return f"{where}: {details['msg'].removeprefix('Value error, ')}{given}."


def _method_problems(params: Params) -> Iterator[str]:
    known = list(params.methods)
    for name in params.compare:
        if name not in known:
            yield f"compare: there is no method {name}. {_suggestion(name, known)}"
    if len(set(params.compare)) < len(params.compare):
        yield "compare: a method is listed twice. List each once."
    for name, method in params.methods.items():
        seen, start = {name}, method.start
        while start in params.methods and start not in seen:
            seen.add(start)
            start = params.methods[start].start
        if start in seen:
            yield f"methods.{name}.start: the method would start from itself. Break the circle."
        elif method.start and method.start not in known:
            yield f"methods.{name}.start: there is no method {method.start}. {_suggestion(method.start, known)}"
    rows = [*known, *params.evaluate.predictions, LABELLER, CYCLEGAN]
    for name in {name for name in rows if rows.count(name) > 1}:
        yield f"{name} is taken, by a method or by fogline. Rename the method or the entry of evaluate.predictions."
    aligns = any(params.methods[name].align for name in params.compare if name in known)
    for key, batch in {"train": params.train.batch, "adapt": params.adapt.batch if aligns else 0}.items():
        if batch % params.compute.processes:
            yield f"{key}.batch: {batch} crops cannot be shared equally by compute.processes. Make it a multiple."
    if params.evaluate.default not in (None, *params.compare):
        yield f"evaluate.default: {params.evaluate.default} is not in compare. Add it there, or set this to null."


def _data_problems(params: Params) -> Iterator[str]:
    data = params.data
    for name in params.compare:
        if methods.needs_target(params, name) and not data.target:
            yield f"compare: {name} needs unlabelled target images. Add --set data.target=PATH, or leave it out."
        if methods.is_oracle(params, name) and not data.target_labels:
            yield f"compare: {name} needs a labelled target. Add --set data.target_labels=PATH, or leave it out."
    if data.scenes and not data.source.path.startswith("scenes/"):
        yield "data.source is your own, but data.scenes marks this as the demo. Use `fogline init --source` instead."
    names = [name.casefold() for name in (*RESERVED_SETS, *data.val, *data.test)]
    for name in (*data.val, *data.test):
        if names.count(name.casefold()) > 1 or name.startswith("visibility-"):
            yield f"The name {name} is taken, by another set or by fogline. Give this val or test set another."
    for row, files in params.evaluate.predictions.items():
        for name in set(files) - {*data.val, *data.test}:
            yield f"evaluate.predictions.{row}: {name} is not a val or test set. Name one of those."
